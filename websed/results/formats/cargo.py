from websed.results.log_format import LogFormat


class Cargo(LogFormat):
    title = "Cargo"
