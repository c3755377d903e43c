from websed.results.log_format import LogFormat


class GoJson(LogFormat):
    title = "GoJson"
