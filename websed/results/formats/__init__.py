"""The formats of test results. Each is a class in the folder of its ecosystem, and a row in one of these tables."""

from websed.registry import Registry
from websed.results.format import Format, JsonFormat, LogFormat, XmlFormat

# Every one of these is shown each line that holds one of its literals, in this order.
LOG_FORMATS = Registry[LogFormat](
    {
        "pytest": "websed.results.formats.python.pytest:Pytest",
        "unittest": "websed.results.formats.python.unittest:Unittest",
        "maven": "websed.results.formats.java.maven:Maven",
        "gradle": "websed.results.formats.java.gradle:Gradle",
        "ant": "websed.results.formats.java.ant:Ant",
        "junit-console": "websed.results.formats.java.junit_console:JunitConsole",
        "ctest": "websed.results.formats.native.ctest:Ctest",
        "gtest": "websed.results.formats.native.gtest:Gtest",
        "nextest": "websed.results.formats.native.nextest:Nextest",
        "cargo": "websed.results.formats.native.cargo:Cargo",
        "go-json": "websed.results.formats.native.go:GoJson",
        "go": "websed.results.formats.native.go:Go",
        "dart-json": "websed.results.formats.other.dart:DartJson",
        "jest": "websed.results.formats.javascript.jest:Jest",
        "vitest": "websed.results.formats.javascript.vitest:Vitest",
        "mocha": "websed.results.formats.javascript.mocha:Mocha",
        "playwright": "websed.results.formats.javascript.playwright:Playwright",
        "rspec": "websed.results.formats.other.rspec:Rspec",
        "minitest": "websed.results.formats.other.minitest:Minitest",
        "phpunit": "websed.results.formats.other.phpunit:Phpunit",
        "dotnet": "websed.results.formats.other.dotnet:Dotnet",
        "automake": "websed.results.formats.native.automake:Automake",
        "ltp": "websed.results.formats.native.ltp:Ltp",
        "tap": "websed.results.formats.general.tap_harnesses:Tap",
    }
)
# The first of these that recognises a document reads all of it.
XML_FORMATS = Registry[XmlFormat](
    {
        "junit": "websed.results.formats.general.junit:Junit",
        "trx": "websed.results.formats.other.dotnet_reports:Trx",
        "nunit": "websed.results.formats.other.dotnet_reports:Nunit",
        "xunit-net": "websed.results.formats.other.dotnet_reports:XunitNet",
        "testng": "websed.results.formats.java.testng:Testng",
        "robot": "websed.results.formats.python.robot:Robot",
        "ctest-xml": "websed.results.formats.native.ctest:CtestXml",
    }
)
JSON_FORMATS = Registry[JsonFormat](
    {
        "ctrf": "websed.results.formats.general.json_reports:Ctrf",
        "jenkins": "websed.results.formats.general.json_reports:Jenkins",
        "jest-json": "websed.results.formats.javascript.jest:JestJson",
        "mocha-json": "websed.results.formats.javascript.mocha:MochaJson",
        "rspec-json": "websed.results.formats.other.rspec:RspecJson",
        "mochawesome": "websed.results.formats.javascript.mocha:Mochawesome",
        "cucumber-json": "websed.results.formats.general.json_reports:CucumberJson",
        "allure": "websed.results.formats.general.allure:Allure",
    }
)
FORMAT_NAMES = (*LOG_FORMATS, *XML_FORMATS, *JSON_FORMATS)


def format_named(name: str) -> type[Format]:
    """The class of a format, from whichever table has it."""
    tables = (LOG_FORMATS, XML_FORMATS, JSON_FORMATS)
    return next(table[name] for table in tables if name in table)


def is_console_log(name: str | None) -> bool:
    """Whether a format is what a tool prints for people. Lines of JSON are read as a log is, but are a report file."""
    return name is not None and name in LOG_FORMATS and not name.endswith("-json")
