from websed.results.log_format import LogFormat


class Ant(LogFormat):
    title = "Ant"
