from websed.results.log_format import LogFormat


class Automake(LogFormat):
    title = "Automake"
