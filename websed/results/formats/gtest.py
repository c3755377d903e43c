from websed.results.log_format import LogFormat


class Gtest(LogFormat):
    title = "Gtest"
