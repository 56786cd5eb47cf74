<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
  {% for (kind, target), id in relationships.items() %}
  {% set family = "package/2006/relationships/metadata" if kind == "core-properties" else "officeDocument/2006/relationships" %}
  <Relationship Id="{{ id }}" Type="http://schemas.openxmlformats.org/{{ family }}/{{ kind }}" Target="{{ target }}"
    {%- if kind == "hyperlink" %} TargetMode="External"{% endif %}/>
  {% endfor %}
</Relationships>
