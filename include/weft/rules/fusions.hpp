#pragma once

#include <weft/plan/epilogues.hpp>
#include <weft/plan/merge_assignments.hpp>
#include <weft/rules/rule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::fusions {

using patterns::Above;
using patterns::OfKind;

template <OpKind... Kinds>
using Some = patterns::Placeholder<0, OfKind<Kinds...>>;

using Maps = OfKind<OpKind::map>;
using Views = OfKind<OpKind::view>;
using MapsAndViews = OfKind<OpKind::map, OpKind::view>;
using Heavy = Some<OpKind::reduce, OpKind::contraction, OpKind::opaque>;

using FuseMaps = Fusion<struct FuseMapsTag, Above<MapsAndViews, Views, Some<OpKind::map>>>;
using FuseIntoReduction =
    Fusion<struct FuseIntoReductionTag, Above<OfKind<OpKind::reduce>, Views, Some<OpKind::map>>>;
using FuseRows = Fusion<struct FuseRowsTag,
                        Above<OfKind<OpKind::map, OpKind::reduce>, Views, Some<OpKind::reduce>>>;
using FuseEpilogue = Fusion<struct FuseEpilogueTag, Above<Maps, Views, Some<OpKind::contraction>>>;
using FuseStatements = Fusion<struct FuseStatementsTag, Some<OpKind::assignment>>;
using MergeAssignments =
    Fusion<struct MergeAssignmentsTag,
           Some<OpKind::view, OpKind::reduce, OpKind::contraction, OpKind::opaque>>;
using ShareDuplicates = Fusion<struct ShareDuplicatesTag, Heavy>;

}  // namespace detail::inline WEFT_ABI::fusions

namespace rules::inline WEFT_ABI {

/// Maps, and views of maps, become one loop. A costly map that is broadcast stays out of it.
inline constexpr detail::fusions::FuseMaps fuse_maps{"fuse_maps"};

/// A map runs inside the reduction that consumes it.
inline constexpr detail::fusions::FuseIntoReduction fuse_into_reduction{"fuse_into_reduction"};

/// Reductions that are broadcast back into their own expression run with it, row by row.
inline constexpr detail::fusions::FuseRows fuse_rows{"fuse_rows"};

/// A map over a product or a convolution runs on each tile while that is in cache.
inline constexpr detail::fusions::FuseEpilogue fuse_epilogue{detail::epilogue_rule};

/// The assignments of one `run` share a pass over memory where their dependences allow.
inline constexpr detail::fusions::FuseStatements fuse_statements{"fuse_statements"};

/// A kernel writes straight into the destination that its temporary would be assigned to.
inline constexpr detail::fusions::MergeAssignments merge_assignments{detail::merge_rule};

/// A kernel or a costly map that appears twice in a statement with equal operands runs once.
inline constexpr detail::fusions::ShareDuplicates share_duplicates{"share_duplicates"};

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
