from websed.results.json_format import JsonFormat


class Ctrf(JsonFormat):
    title = "Ctrf"
    sign = "(?!)"
