from websed.results.xml_format import XmlFormat


class Testng(XmlFormat):
    title = "Testng"
