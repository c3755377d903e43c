from websed.views.base import View


class CoverageView(View):
    pass
