#include "authoring/diff/page.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "authoring/diff/page_sources.h"
#include "authoring/diff/text.h"
#include "nlohmann/json.hpp"

namespace graft::diff {
namespace {

using Json = nlohmann::json;

// Most texts recur, so each is listed once and given by its index. page/model.js reads this layout.
class Encoder {
 public:
  Json Encode(const Diff& diff) {
    Json groups = List(diff.groups);
    Json lists = Json::array({List(diff.settings), List(diff.renamed_endpoints), List(diff.renamed)});
    return {{"paths", diff.paths},
            {"summary", Summary(diff)},
            {"nodes", diff.num_nodes},
            {"removed", diff.num_own_nodes[0]},
            {"added", diff.num_own_nodes[1]},
            {"changed", diff.num_changed_nodes},
            {"groups", std::move(groups)},
            {"lists", std::move(lists)},
            {"texts", std::move(texts_)}};
  }

 private:
  template <typename Items>
  Json List(const Items& items) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(Of(item));
    return list;
  }

  Json Of(const std::string& text) {
    const auto [entry, is_new] = indices_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return entry->second;
  }
  Json Of(const Box::Arrow& arrow) { return Json::array({arrow.from, Of(arrow.label), arrow.is_link ? 1 : 0}); }
  Json Of(const Box& box) {
    return Json::array({static_cast<int>(box.role), Of(box.name), Of(box.op), Of(box.variable), Of(box.caption),
                        List(box.details), List(box.arrows)});
  }
  Json Of(const Picture& picture) { return Json::array({List(picture.lines), List(picture.boxes)}); }
  Json Of(const Change& change) {
    return Json::array({Of(change.node), Of(change.scope), List(change.pictures), List(change.notes)});
  }
  Json Of(const Group& group) { return Json::array({Of(group.title), List(group.changes)}); }
  Json Of(const Entry& entry) { return Json::array({Of(entry.what), List(entry.values)}); }

  absl::flat_hash_map<std::string_view, size_t> indices_;
  Json texts_ = Json::array();
};

}  // namespace

std::string ToPage(const Diff& diff) {
  // With no "<" in it, nothing in the data can end its element.
  const std::string data = absl::StrReplaceAll(
      Encoder().Encode(diff).dump(-1, ' ', true, Json::error_handler_t::replace), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPageHtml, {{"/*STYLE*/", kPageStyle}, {"/*SCRIPT*/", kPageScript}, {"/*DATA*/", data}});
}

}  // namespace graft::diff
