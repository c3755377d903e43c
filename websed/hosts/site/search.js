// Narrows a rendered site's index to the pages that hold every word, as search.py does for a live one.
(() => {
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const list = document.getElementById("site-found");
  const holds = (text) => words.every((word) => text.toLowerCase().includes(word));
  const isNamed = (item) => holds(`${item.querySelector("a").textContent} ${item.querySelector("small").textContent}`);

  function excerpt(text) {
    const lower = text.toLowerCase();
    const positions = words.map((word) => lower.indexOf(word)).filter((position) => position >= 0);
    const position = positions.length ? Math.min(...positions) : 0;
    const [start, end] = [Math.max(position - 60, 0), position + 140];
    return (start > 0 ? "…" : "") + text.slice(start, end) + (end < text.length ? "…" : "");
  }

  const found = [...list.children].filter((item) => holds(item.textContent));
  found.sort((a, b) => isNamed(b) - isNamed(a));
  list.replaceChildren(...found);
  for (const paragraph of list.querySelectorAll("p")) paragraph.textContent = excerpt(paragraph.textContent);

  const noun = found.length === 1 ? "page" : "pages";
  const status = words.length ? `${found.length} ${noun} with “${query}”` : "Every page";
  document.getElementById("site-status").textContent = status;
  document.querySelector("input[name=q]").value = query;
})();
