from websed.results.log_format import LogFormat


class Unittest(LogFormat):
    title = "Unittest"
