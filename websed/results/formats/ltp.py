from websed.results.log_format import LogFormat


class Ltp(LogFormat):
    title = "Ltp"
