<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% set accent, faint, shade = "1F3552", "BFC5CD", "F1F3F6" %}
{% macro font(name) %}<w:rFonts w:ascii="{{ name }}" w:hAnsi="{{ name }}" w:cs="{{ name }}"/>{% endmacro %}
{% macro size(points) %}<w:sz w:val="{{ (2 * points) | int }}"/><w:szCs w:val="{{ (2 * points) | int }}"/>{% endmacro %}
{% macro paragraph_style(id, name, base="Normal", next=none) %}
  <w:style w:type="paragraph" w:styleId="{{ id }}">
    <w:name w:val="{{ name }}"/><w:basedOn w:val="{{ base }}"/><w:next w:val="{{ next or id }}"/><w:qFormat/>
    {{ caller() }}
  </w:style>
{% endmacro %}
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
  <w:docDefaults>
    <w:rPrDefault>
      <w:rPr>
        {{ font("Arial") }}{{ size(10.5) }}
        {% if document.language and document.is_right_to_left %}
        <w:lang w:bidi="{{ document.language }}"/>
        {% elif document.language[:2] in ("ja", "ko", "zh") %}
        <w:lang w:eastAsia="{{ document.language }}"/>
        {% elif document.language %}
        <w:lang w:val="{{ document.language }}"/>
        {% endif %}
      </w:rPr>
    </w:rPrDefault>
  </w:docDefaults>
  <w:style w:type="paragraph" w:default="1" w:styleId="Normal">
    <w:name w:val="Normal"/><w:qFormat/>
    <w:pPr><w:widowControl/></w:pPr>
  </w:style>
  <w:style w:type="character" w:default="1" w:styleId="DefaultParagraphFont">
    <w:name w:val="Default Paragraph Font"/><w:semiHidden/>
  </w:style>
  <w:style w:type="table" w:default="1" w:styleId="TableNormal">
    <w:name w:val="Normal Table"/><w:semiHidden/>
  </w:style>
  {% call paragraph_style("BodyText", "Body Text") %}
    <w:pPr><w:spacing w:after="160" w:line="276" w:lineRule="auto"/></w:pPr>
  {% endcall %}
  {% for points in (17, 13, 11.5, 10.5, 10.5, 10.5) %}
  {% set level = loop.index %}
  {% call paragraph_style("Heading%d" % level, "heading %d" % level, next="BodyText") %}
    <w:pPr>
      <w:keepNext/><w:keepLines/>
      <w:spacing w:before="{{ 320 if level < 3 else 240 }}" w:after="{{ 180 if level == 1 else 120 }}"/>
      <w:outlineLvl w:val="{{ level - 1 }}"/>
    </w:pPr>
    <w:rPr>
      {% if level < 6 %}<w:b/><w:bCs/>{% endif %}
      {% if level > 4 %}<w:i/><w:iCs/>{% endif %}
      <w:color w:val="{{ accent }}"/>{{ size(points) }}
    </w:rPr>
  {% endcall %}
  {% endfor %}
  {% for kind in ("Bullet", "Number", "Continue") %}
  {% call paragraph_style("List" + kind, "List " + kind, base="BodyText") %}
    <w:pPr><w:spacing w:after="80"/></w:pPr>
  {% endcall %}
  {% endfor %}
  {% call paragraph_style("Quote", "Quote", base="BodyText") %}
    <w:pPr><w:ind w:left="640" w:right="640"/></w:pPr>
    <w:rPr><w:color w:val="404040"/>{{ size(10) }}</w:rPr>
  {% endcall %}
  {% call paragraph_style("SourceCode", "Source Code", next="BodyText") %}
    <w:pPr>
      <w:pBdr>
        {% for side in ("top", "left", "bottom", "right") %}
        <w:{{ side }} w:val="single" w:sz="4" w:space="4" w:color="{{ shade }}"/>
        {% endfor %}
      </w:pBdr>
      <w:shd w:val="clear" w:color="auto" w:fill="{{ shade }}"/><w:spacing w:after="200"/>
    </w:pPr>
    <w:rPr>{{ font("Courier New") }}<w:noProof/>{{ size(9) }}</w:rPr>
  {% endcall %}
  {% call paragraph_style("HorizontalLine", "Horizontal Line", next="BodyText") %}
    <w:pPr>
      <w:pBdr><w:bottom w:val="single" w:sz="4" w:space="1" w:color="{{ faint }}"/></w:pBdr>
      <w:spacing w:after="200"/>
    </w:pPr>
    <w:rPr>{{ size(2) }}</w:rPr>
  {% endcall %}
  {% call paragraph_style("TableText", "Table Text") %}
    <w:rPr>{{ size(10) }}</w:rPr>
  {% endcall %}
  {% call paragraph_style("TableHeading", "Table Heading", base="TableText") %}
    <w:pPr><w:keepNext/></w:pPr>
    <w:rPr><w:b/><w:bCs/></w:rPr>
  {% endcall %}
  {% call paragraph_style("FootnoteText", "footnote text") %}
    <w:pPr><w:spacing w:after="60"/></w:pPr>
    <w:rPr>{{ size(8.5) }}</w:rPr>
  {% endcall %}
  {% call paragraph_style("Footer", "footer") %}
    <w:pPr><w:jc w:val="center"/></w:pPr>
    <w:rPr><w:color w:val="595959"/>{{ size(9) }}</w:rPr>
  {% endcall %}
  <w:style w:type="character" w:styleId="FootnoteReference">
    <w:name w:val="footnote reference"/>
    <w:rPr><w:vertAlign w:val="superscript"/></w:rPr>
  </w:style>
  <w:style w:type="character" w:styleId="Hyperlink">
    <w:name w:val="Hyperlink"/>
    <w:rPr><w:color w:val="1A56A0"/><w:u w:val="single"/></w:rPr>
  </w:style>
  <w:style w:type="character" w:customStyle="1" w:styleId="VerbatimChar">
    <w:name w:val="Verbatim Char"/>
    <w:rPr>{{ font("Courier New") }}<w:noProof/></w:rPr>
  </w:style>
  <w:style w:type="table" w:styleId="TableGrid">
    <w:name w:val="Table Grid"/><w:basedOn w:val="TableNormal"/>
    <w:tblPr>
      <w:tblBorders>
        {% for side in ("top", "left", "bottom", "right", "insideH", "insideV") %}
        <w:{{ side }} w:val="single" w:sz="4" w:space="0" w:color="{{ faint }}"/>
        {% endfor %}
      </w:tblBorders>
      <w:tblCellMar>
        <w:top w:w="70" w:type="dxa"/><w:left w:w="{{ cell_padding | twips }}" w:type="dxa"/>
        <w:bottom w:w="70" w:type="dxa"/><w:right w:w="{{ cell_padding | twips }}" w:type="dxa"/>
      </w:tblCellMar>
    </w:tblPr>
    <w:tblStylePr w:type="firstRow">
      <w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="{{ shade }}"/></w:tcPr>
    </w:tblStylePr>
  </w:style>
</w:styles>
