#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include <weft/tiled/files/page/common.hpp>
#include <weft/tiled/files/page/plot.hpp>

namespace weft::detail::page {

/// Names reach a page only as JSON without a '<', and its scripts only ever set them as text.
inline std::string document(std::string_view body, std::string_view json,
                            std::initializer_list<std::string_view> scripts) {
  std::string text(head);
  text.append(body).append(
      R"(<div id="tip" hidden></div><script id="data" type="application/json">)");
  for (const char& letter : json) text += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  text.append("</script>\n<script>\n'use strict';").append(common).append(plot);
  for (const std::string_view script : scripts) text += script;
  return text + "</script>\n</body>\n</html>\n";
}

}  // namespace weft::detail::page
