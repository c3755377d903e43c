from websed.results.log_format import LogFormat


class Ctest(LogFormat):
    title = "Ctest"
