from websed.results.log_format import LogFormat


class Maven(LogFormat):
    title = "Maven"
