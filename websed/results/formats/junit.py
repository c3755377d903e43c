from websed.results.xml_format import XmlFormat


class Junit(XmlFormat):
    title = "Junit"
