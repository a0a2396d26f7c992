-- Shows a page that was already fetched, and lets it load from the allowed hosts alone.
-- Splash's sandbox has string.find but no string.match.
local NO_FRAMES = [[<meta http-equiv="Content-Security-Policy" content="frame-src 'none'">]]

function main(splash, args)
  local requests, redirect_url = 0, nil

  local function is_allowed(url)
    local _, _, host = url:find("^https?://([^/?#]*)")
    return host and args.hosts[host] and not url:find("%.woff2?$") and not url:find("%.[ot]tf$")
  end

  splash.images_enabled = false
  splash.html5_media_enabled = false
  splash.resource_timeout = args.selector_timeout
  splash:set_user_agent(args.user_agent)
  splash:autoload(args.ready_script)
  splash:on_request(function(request)
    -- With frames forbidden, only a navigation asks for a document.
    if (request.headers.Accept or ""):find("^text/html,application/xhtml") then
      redirect_url = redirect_url or request.url
      request:abort()
    elseif is_allowed(request.url) then
      requests = requests + 1
    else
      request:abort()
    end
  end)
  splash:on_response(function(response)
    if is_allowed(response.url) and requests > 0 then requests = requests - 1 end
  end)

  splash:set_content{data = NO_FRAMES .. args.html, baseurl = args.url}
  local is_ready = splash:jsfunc("function (s, n) { return window.__sitesiftReady(s, n); }")
  for _ = 1, args.selector_timeout / args.poll do
    if redirect_url or is_ready(args.selector, requests) then break end
    splash:wait(args.poll)
  end
  return {url = splash:evaljs("location.href"), html = splash:html(), redirect_url = redirect_url}
end
