from websed.results.xml_format import XmlFormat


class Robot(XmlFormat):
    title = "Robot"
