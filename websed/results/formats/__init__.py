"""The formats of test results. Each is a file here, and a row in one of these tables."""

from typing import TYPE_CHECKING

from websed.registry import Registry
from websed.results.base import Format
from websed.results.log_format import LogFormat

if TYPE_CHECKING:
    from websed.results.json_format import JsonFormat as JsonFormat
    from websed.results.xml_format import XmlFormat as XmlFormat

# Every one of these is shown each line that holds one of its signs, in this order.
LOG_FORMATS = Registry[LogFormat](
    {
        "pytest": "websed.results.formats.pytest:Pytest",
        "unittest": "websed.results.formats.unittest:Unittest",
        "maven": "websed.results.formats.maven:Maven",
        "gradle": "websed.results.formats.gradle:Gradle",
        "ant": "websed.results.formats.ant:Ant",
        "junit-console": "websed.results.formats.junit_console:JunitConsole",
        "ctest": "websed.results.formats.ctest:Ctest",
        "gtest": "websed.results.formats.gtest:Gtest",
        "nextest": "websed.results.formats.nextest:Nextest",
        "cargo": "websed.results.formats.cargo:Cargo",
        "go-json": "websed.results.formats.go_json:GoJson",
        "go": "websed.results.formats.go:Go",
        "dart-json": "websed.results.formats.dart_json:DartJson",
        "jest": "websed.results.formats.jest:Jest",
        "vitest": "websed.results.formats.vitest:Vitest",
        "mocha": "websed.results.formats.mocha:Mocha",
        "playwright": "websed.results.formats.playwright:Playwright",
        "rspec": "websed.results.formats.rspec:Rspec",
        "minitest": "websed.results.formats.minitest:Minitest",
        "phpunit": "websed.results.formats.phpunit:Phpunit",
        "dotnet": "websed.results.formats.dotnet:Dotnet",
        "automake": "websed.results.formats.automake:Automake",
        "ltp": "websed.results.formats.ltp:Ltp",
        "tap": "websed.results.formats.tap:Tap",
    }
)
# The first of these that recognises a document reads all of it.
XML_FORMATS = Registry["XmlFormat"](
    {
        "junit": "websed.results.formats.junit:Junit",
        "trx": "websed.results.formats.trx:Trx",
        "nunit": "websed.results.formats.nunit:Nunit",
        "xunit-net": "websed.results.formats.xunit_net:XunitNet",
        "testng": "websed.results.formats.testng:Testng",
        "robot": "websed.results.formats.robot:Robot",
        "ctest-xml": "websed.results.formats.ctest_xml:CtestXml",
    }
)
JSON_FORMATS = Registry["JsonFormat"](
    {
        "ctrf": "websed.results.formats.ctrf:Ctrf",
        "jenkins": "websed.results.formats.jenkins:Jenkins",
        "jest-json": "websed.results.formats.jest_json:JestJson",
        "mocha-json": "websed.results.formats.mocha_json:MochaJson",
        "rspec-json": "websed.results.formats.rspec_json:RspecJson",
        "mochawesome": "websed.results.formats.mochawesome:Mochawesome",
        "cucumber-json": "websed.results.formats.cucumber_json:CucumberJson",
        "allure": "websed.results.formats.allure:Allure",
    }
)
FORMAT_NAMES = (*LOG_FORMATS, *XML_FORMATS, *JSON_FORMATS)


def format_named(name: str) -> type[Format]:
    tables = (LOG_FORMATS, XML_FORMATS, JSON_FORMATS)
    return next(table[name] for table in tables if name in table)


def is_console_log(name: str | None) -> bool:
    """Lines of JSON are read as a log is, but are a report file."""
    return name is not None and name in LOG_FORMATS and not name.endswith("-json")
