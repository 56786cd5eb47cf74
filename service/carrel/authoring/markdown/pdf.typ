// The layout of a PDF. `pdf.py` runs it, and gives it the values of `tree.py` as JSON.
// A string is shown as it is, so nothing in the user's text is ever read as markup or code.

#let input(name) = json(bytes(sys.inputs.at(name)))
#let source = input("document")
#let pictures = input("pictures")
#let lengths = input("lengths")

#let (page-width, page-height) = source.page.map(side => side * 1pt)
#let margin = lengths.margin * 1pt
#let cell-padding = lengths.cell_padding * 1pt
#let accent = rgb("1F3552")
#let faint = rgb("BFC5CD")
#let shade = rgb("F1F3F6")
#let line-gap = 0.68em
#let paragraph-gap = 1.25em

// The first font and the last come with Typst. For letters that none of these has, it looks through all others.
#let symbols = (name: "DejaVu Sans Mono", covers: regex("[\u{2190}-\u{2BFF}]"))
#let fonts = (
  "Libertinus Serif", "Noto Serif", "Noto Naskh Arabic", "Noto Serif Devanagari", "Noto Serif Thai", symbols,
)

#let direction(node) = if node.is_right_to_left { rtl } else { ltr }

// In Latin, Greek or Cyrillic. Other scripts join their letters, or may be broken anywhere as it is.
#let long-word = regex("[!-~\u{A1}-\u{52F}]{6,}")

// Lets a line end within a word of `length` letters or more, which would else run over the edge.
#let breakable(words, length) = {
  let done = 0
  for word in words.matches(long-word) {
    if word.text.codepoints().len() >= length {
      [#words.slice(done, word.start)]
      word.text.clusters().chunks(2).map(letters => [#letters.join()]).join(box())
      done = word.end
    }
  }
  [#words.slice(done)]
}

#let marks = (
  bold: strong,
  italic: emph,
  struck: strike,
  underlined: underline,
  raised: super.with(typographic: false),
  lowered: sub.with(typographic: false),
  code: text.with(font: ("DejaVu Sans Mono", ..fonts), size: 0.82em),
)

#let formatted(node, longest-word) = {
  let lines = node.text.replace("\t", "\u{2003}").split("\n")
  let body = lines.map(words => breakable(words, longest-word)).join(linebreak())
  for mark in node.marks {
    body = marks.at(mark)(body)
  }
  if node.link == "" {
    body
  } else if node.link.starts-with("#") {
    link(label(node.link.slice(1)), body)
  } else {
    link(node.link, body)
  }
}

#let picture(node) = {
  let (svg, width, height) = pictures.at(node.source)
  let tallest = 0.9 * (page-height - 2 * margin)
  let wanted = calc.min(width * 1pt, tallest * width / height)
  box(layout(room => image(bytes(svg), format: "svg", width: calc.min(wanted, room.width), alt: node.description)))
}

// A footnote holds blocks, and a function can only call those above it. So `blocks` is handed down.
#let inlines(paragraph, blocks, longest-word: 45) = {
  for node in paragraph.inlines {
    if node.kind == "Text" {
      formatted(node, longest-word)
    } else if node.kind == "Picture" {
      picture(node)
    } else {
      footnote({
        metadata(direction(node.first))  // for the rule that shows the note
        h(0.25em)
        inlines(node.first, blocks)
        blocks(node.rest)
      })
    }
  }
}

#let item-list(node, blocks) = {
  let gap = if node.is_tight { line-gap + 0.2em } else { paragraph-gap }
  set par(spacing: gap)
  let bodies = ()
  for item in node.items {
    bodies.push(blocks((item.first, ..item.rest)))
  }
  if node.items.first().number == none {
    list(spacing: gap, ..bodies)
  } else {
    let items = node.items.zip(bodies).map(((item, body)) => enum.item(item.number, body))
    enum(spacing: gap, numbering: "1" + node.delimiter, ..items)
  }
}

#let grid-of(node, blocks) = {
  let size = node.font_size * 1pt
  let alignments = (start: start, left: left, center: center, right: right)
  let cell(paragraph, column) = {
    let room = node.shares.at(column) * (page-width - 2 * margin) - 2 * cell-padding
    set text(dir: direction(paragraph))
    inlines(paragraph, blocks, longest-word: calc.max(2, int(room / (0.5 * size)) + 1))
  }
  let cells(row) = row.enumerate().map(((column, paragraph)) => cell(paragraph, column))
  let has-header = node.header != ()
  set text(size: size)
  table(
    columns: node.shares.map(share => share * 1fr),
    align: node.alignments.map(name => alignments.at(name)),
    inset: (x: cell-padding, y: 5.5pt),
    stroke: 0.5pt + faint,
    fill: (_, row) => if has-header and row == 0 { shade },
    ..if has-header { (table.header(..cells(node.header).map(strong)),) },
    ..node.rows.map(cells).flatten(),
  )
}

#let quotation(node, blocks) = {
  let side = if node.is_right_to_left { "right" } else { "left" }
  set text(fill: luma(25%))
  pad(x: 1.2em, block(stroke: ((side): 1.5pt + faint), inset: ((side): 0.9em, y: 0.25em), blocks(node.blocks)))
}

#let code(node) = {
  set text(font: ("DejaVu Sans Mono", ..fonts), size: 8.5pt, dir: ltr)
  block(width: 100%, fill: shade, inset: 8pt, node.lines.map(words => breakable(words, 60)).join(linebreak()))
}

#let blocks(nodes) = {
  for node in nodes {
    if node.kind == "Heading" {
      set text(dir: direction(node.paragraph))
      [#heading(level: node.level, inlines(node.paragraph, blocks))#label(node.anchor)]
    } else if node.kind == "Code" {
      code(node)
    } else if node.kind == "Rule" {
      line(length: 100%, stroke: 0.5pt + faint)
    } else if node.kind == "PageBreak" {
      pagebreak(weak: true)
    } else {
      set text(dir: direction(node))
      if node.kind == "Paragraph" {
        par([#inlines(node, blocks)])
      } else if node.kind == "ItemList" {
        item-list(node, blocks)
      } else if node.kind == "Table" {
        grid-of(node, blocks)
      } else {
        quotation(node, blocks)
      }
    }
  }
}

#let (language, ..region) = if source.language == "" { ("und",) } else { source.language.split("-") }

#set document(title: source.title, author: if source.author == "" { () } else { source.author })
#set page(
  width: page-width,
  height: page-height,
  margin: margin,
  footer: context align(center, text(size: 9pt, fill: luma(35%), counter(page).display())),
)
#set text(font: fonts, size: 11pt, lang: language, region: region.at(0, default: none), dir: direction(source))
#set text(top-edge: 0.68em, bottom-edge: "baseline")  // so that lines are equally far apart in every alphabet
#set par(leading: line-gap, spacing: paragraph-gap)
#set list(indent: 0.6em, body-indent: 0.7em, marker: ([•], [–]))
#set enum(indent: 0.3em, body-indent: 0.6em)
#show link: set text(fill: rgb("1A56A0"))
#show heading: set text(fill: accent, size: 11pt)
#show heading: set block(above: 1.6em, below: 0.9em)
#show heading.where(level: 1): set text(size: 18pt)
#show heading.where(level: 2): set text(size: 14pt)
#show heading.where(level: 3): set text(size: 12pt)
#show heading.where(level: 5): set text(style: "italic")
#show heading.where(level: 6): set text(style: "italic", weight: "regular")
#set footnote.entry(indent: 0pt, separator: line(length: 30%, stroke: 0.5pt + faint))
#show footnote.entry: entry => {
  set text(dir: entry.note.body.children.first().value)
  set par(spacing: line-gap)
  entry
}

#blocks(source.blocks)
