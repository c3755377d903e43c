from websed.results.json_format import JsonFormat


class RspecJson(JsonFormat):
    title = "RspecJson"
    sign = "(?!)"
