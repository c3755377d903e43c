from websed.results.log_format import LogFormat


class Dotnet(LogFormat):
    title = "Dotnet"
