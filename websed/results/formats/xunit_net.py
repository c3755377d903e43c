from websed.results.xml_format import XmlFormat


class XunitNet(XmlFormat):
    title = "XunitNet"
