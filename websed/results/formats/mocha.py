from websed.results.log_format import LogFormat


class Mocha(LogFormat):
    title = "Mocha"
