from websed.results.json_format import JsonFormat


class JestJson(JsonFormat):
    title = "JestJson"
    sign = "(?!)"
