from websed.results.log_format import LogFormat


class Jest(LogFormat):
    title = "Jest"
