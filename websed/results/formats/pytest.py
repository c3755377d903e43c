from websed.results.log_format import LogFormat


class Pytest(LogFormat):
    title = "Pytest"
