from websed.results.xml_format import XmlFormat


class CtestXml(XmlFormat):
    title = "CtestXml"
