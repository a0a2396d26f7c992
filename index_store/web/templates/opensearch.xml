<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>{{ options.title[:16] }}</ShortName>
  <Description>Search {{ options.title }}</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Image type="image/svg+xml">{{ address }}/static/icon.svg</Image>
  <Url type="text/html" template="{{ address }}/?q={searchTerms}"/>
  <Url type="application/x-suggestions+json" template="{{ address }}/api/suggest?q={searchTerms}"/>
</OpenSearchDescription>
