"""WebSed in other wikis. These adapters import `websed`, and it never imports them."""
