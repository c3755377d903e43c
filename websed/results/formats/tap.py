from websed.results.log_format import LogFormat


class Tap(LogFormat):
    title = "Tap"
