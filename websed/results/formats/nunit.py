from websed.results.xml_format import XmlFormat


class Nunit(XmlFormat):
    title = "Nunit"
