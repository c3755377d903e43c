from websed.results.log_format import LogFormat


class Go(LogFormat):
    title = "Go"
