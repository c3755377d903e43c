from websed.results.log_format import LogFormat


class Vitest(LogFormat):
    title = "Vitest"
