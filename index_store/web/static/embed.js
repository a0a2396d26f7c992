// A search dialog for any site: <script src="https://search.example.org/embed.js" defer></script>
// This is a classic script, as only those have document.currentScript.

(({ src, dataset }) => {
  import(new URL("static/dialog.js", src)).then(({ installDialog }) => installDialog(dataset));
})(document.currentScript);
