from websed.results.log_format import LogFormat


class Phpunit(LogFormat):
    title = "Phpunit"
