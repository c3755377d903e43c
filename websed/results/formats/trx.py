from websed.results.xml_format import XmlFormat


class Trx(XmlFormat):
    title = "Trx"
