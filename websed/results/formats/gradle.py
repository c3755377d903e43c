from websed.results.log_format import LogFormat


class Gradle(LogFormat):
    title = "Gradle"
