from websed.results.log_format import LogFormat


class Rspec(LogFormat):
    title = "Rspec"
