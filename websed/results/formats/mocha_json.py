from websed.results.json_format import JsonFormat


class MochaJson(JsonFormat):
    title = "MochaJson"
    sign = "(?!)"
