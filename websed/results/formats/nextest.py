from websed.results.log_format import LogFormat


class Nextest(LogFormat):
    title = "Nextest"
