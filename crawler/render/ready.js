// Runs before a page's own scripts, and tells when its content has arrived.
// ES5, as Splash knows nothing newer.
(function () {
  var QUIET_PERIOD = 120, TIMER_TIMEOUT = 1500, TIMEOUT = 5000, NETWORK_TIMEOUT = 15000;
  var timers = {}, started, changed, lastText;
  var set = window.setTimeout, clear = window.clearTimeout;
  window.setTimeout = function (action, delay) {
    var id = set.apply(window, arguments);
    if (!(delay > TIMEOUT)) {
      timers[id] = true;
      set(function () { delete timers[id]; }, delay);
    }
    return id;
  };
  window.clearTimeout = function (id) { delete timers[id]; clear(id); };

  // Serialization and innerText omit shadow roots, and a closed one can't be found later.
  var shadowRoots = [], attachShadow = Element.prototype.attachShadow;
  if (attachShadow) {
    Element.prototype.attachShadow = function () {
      var root = attachShadow.apply(this, arguments);
      shadowRoots.push(root);
      return root;
    };
  }
  window.__sitesiftExposeShadowRoots = function () {
    document.querySelectorAll("*").forEach(function (element) {
      var root = element.shadowRoot;
      if (root && shadowRoots.indexOf(root) < 0) shadowRoots.unshift(root);
    });
    var contents = shadowRoots.map(function (root) {
      return root.getHTML({ shadowRoots: shadowRoots });
    });
    shadowRoots.forEach(function (root, index) {
      var template = document.createElement("template");
      template.setAttribute("shadowrootmode", "open");
      template.innerHTML = contents[index];
      root.host.insertBefore(template, root.host.firstChild);
    });
  };

  window.__sitesiftReady = function (selector, requests) {
    var now = Date.now(), text = document.body ? document.body.innerText : "";
    text += shadowRoots.map(function (root) { return root.textContent; }).join("");
    started = started || now;
    if (text !== lastText || requests) { changed = now; lastText = text; }
    if (selector) return !!document.querySelector(selector);
    var waited = now - started, isShort = text.length < 200;
    if (waited > (requests && isShort ? NETWORK_TIMEOUT : TIMEOUT)) return true;
    if (now - changed < QUIET_PERIOD) return false;
    if (isShort && (!text.trim() || /\bloading\b/i.test(text))) return false;
    return !Object.keys(timers).length || (!isShort && waited > TIMER_TIMEOUT);
  };
})();
