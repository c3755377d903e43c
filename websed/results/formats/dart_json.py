from websed.results.log_format import LogFormat


class DartJson(LogFormat):
    title = "DartJson"
