"""The test report as files of their own, for `websed report`. What the page holds is in the preset `report`."""
