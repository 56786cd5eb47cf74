<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{# Each list has a definition of its own, so that none counts on from another. #}
<w:numbering xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
  {% for list in lists %}
  <w:abstractNum w:abstractNumId="{{ loop.index }}">
    <w:nsid w:val="{{ "%08X" % loop.index }}"/>
    <w:multiLevelType w:val="multilevel"/>
    {% for level in range(9) %}
    <w:lvl w:ilvl="{{ level }}">
      {% if list.start is none %}
      <w:start w:val="1"/><w:numFmt w:val="bullet"/><w:lvlText w:val="{{ loop.cycle("•", "–") }}"/>
      {% else %}
      <w:start w:val="{{ list.start if level == list.level else 1 }}"/><w:numFmt w:val="decimal"/>
      <w:lvlText w:val="%{{ level + 1 }}{{ list.delimiter }}"/>
      {% endif %}
      {% set hanging = list_indent * 0.7 if list.start is none else list_indent %}
      <w:pPr><w:ind w:left="{{ ((level + 1) * list_indent) | twips }}" w:hanging="{{ hanging | twips }}"/></w:pPr>
    </w:lvl>
    {% endfor %}
  </w:abstractNum>
  {% endfor %}
  {% for list in lists %}
  <w:num w:numId="{{ loop.index }}"><w:abstractNumId w:val="{{ loop.index }}"/></w:num>
  {% endfor %}
</w:numbering>
