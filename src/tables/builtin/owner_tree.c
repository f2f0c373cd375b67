/*
 * owner_tree.c
 *	  Which owners are beneath which, and when.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "tables/builtin/owner_tree.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"

TableDesc *
describe_owners(CacheEntry *cache)
{
	TableDesc *desc;

	/* If only one of these is left, the other was dropped, and that must not pass for an older release. */
	if (!builtin_table_exists("owners") &&
		get_attnum(builtin_table("quotas"), "exempts_preemptible") == InvalidAttrNumber)
		return NULL;
	desc = desc_begin(cache, builtin_table("owners"));
	desc_add_key(desc, "name", TEXTOID);
	desc_add_column(desc, "parent", TEXTOID);
	desc_add_column(desc, "former_parents", TEXTARRAYOID);
	desc_add_column(desc, "moved_at", TIMESTAMPTZARRAYOID);
	desc_finish(cache, desc);
	return desc;
}

Owner *
owner_named(OwnerTree *tree, Datum name)
{
	Owner *owner = key_map_find(tree->by_name, &name);
	MemoryContext caller;

	if (owner != NULL)
		return owner;
	caller = MemoryContextSwitchTo(tree->context);
	owner = palloc(sizeof(Owner));
	*owner = (Owner){.name = PointerGetDatum(PG_DETOAST_DATUM_COPY(name)), .number = list_length(tree->owners)};
	key_map_put(tree->by_name, &owner->name, owner);
	tree->owners = lappend(tree->owners, owner);
	MemoryContextSwitchTo(caller);
	return owner;
}

static void
add_edge(OwnerTree *tree, Owner *child, NullableDatum parent, Span span, const RowVersion *version)
{
	Owner *above;
	Edge *edge;

	if (parent.isnull || span_is_empty(span))
		return;
	above = owner_named(tree, parent.value);

	/* The versions of a row in flight repeat its edges, and each copy would double the ways up. */
	for (edge = child->edges; version->row_state == ROW_IN_FLIGHT && edge != NULL; edge = edge->next)
		if (edge->parent == above && edge->xid == version->xid && span_contains(edge->span, span))
			return;
	edge = palloc(sizeof(Edge));
	*edge = (Edge){above, span, version->row_state, version->xid, child->edges};
	child->edges = edge;
}

/* Returns the instant of its last move. */
static Instant
add_former_edges(OwnerTree *tree, Owner *child, const RowVersion *version)
{
	ArrayIterator parents = array_create_iterator(DatumGetArrayTypeP(version->values[OWNER_FORMER_PARENTS]), 0, NULL);
	ArrayIterator moves = array_create_iterator(DatumGetArrayTypeP(version->values[OWNER_MOVED_AT]), 0, NULL);
	Instant since = INSTANT_MIN;
	NullableDatum parent;
	NullableDatum until;

	while (array_iterate(parents, &parent.value, &parent.isnull) && array_iterate(moves, &until.value, &until.isnull) &&
		   !until.isnull)
	{
		add_edge(tree, child, parent, (Span){since, DatumGetInt64(until.value)}, version);
		since = Max(since, DatumGetInt64(until.value));
	}
	return since;
}

static void
add_owner(const TableDesc *desc, const RowVersion *version, void *state)
{
	OwnerTree *tree = state;
	Instant since = INSTANT_MIN;
	Owner *child;

	for (int column = OWNER_PARENT; version->uncommitted && column <= OWNER_MOVED_AT; column++)
	{
		if (version->toasted_in_flight || !version_can_read(desc, version, column))
		{
			tree->blocking_xid = version->xid;
			return;
		}
	}
	child = owner_named(tree, version->values[OWNER_NAME]);
	if (!version->nulls[OWNER_FORMER_PARENTS] && !version->nulls[OWNER_MOVED_AT])
		since = add_former_edges(tree, child, version);
	add_edge(tree, child, version_cell(version, OWNER_PARENT), (Span){since, INSTANT_MAX}, version);
}

static OwnerTree *
tree_create(const KeyShape *shape)
{
	OwnerTree *tree = palloc(sizeof(OwnerTree));

	*tree = (OwnerTree){key_map_create(shape, 8), NIL, CurrentMemoryContext, NO_XID};
	return tree;
}

OwnerTree *
owner_tree_read(const TableDesc *owners, const KeyShape *shape, const ReadView *view)
{
	OwnerTree *tree = tree_create(shape);

	if (owners != NULL)
		scan_table(owners, &(Selection){.span = SPAN_ALWAYS}, view, add_owner, tree);
	return tree;
}

OwnerTree *
owner_tree_read_above(const TableDesc *owners, const KeyShape *shape, const ReadView *view, Datum name)
{
	OwnerTree *tree = tree_create(shape);

	owner_named(tree, name);

	/* The list grows by each parent that is found. */
	for (int i = 0; owners != NULL && i < list_length(tree->owners); i++)
	{
		const Owner *owner = list_nth(tree->owners, i);

		scan_table(
			owners, &(Selection){.key = &owner->name, .key_count = 1, .span = SPAN_ALWAYS}, view, add_owner, tree);
	}
	return tree;
}

/* Rows in flight can make a cycle, which their writers will refuse. */
static List *
climb(List *found, Ancestry reached)
{
	Owner *owner = reached.ancestor;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (owner->is_on_path || span_is_empty(reached.span) || !(reached.is_now || reached.was_before))
		return found;
	found = lappend(found, memcpy(palloc(sizeof(Ancestry)), &reached, sizeof(Ancestry)));
	owner->is_on_path = true;
	for (const Edge *edge = owner->edges; edge != NULL; edge = edge->next)
		found = climb(found,
					  (Ancestry){edge->parent,
								 owner,
								 span_intersect(reached.span, edge->span),
								 reached.is_now && edge->row_state != ROW_OWN_DELETE,
								 reached.was_before && edge->row_state != ROW_OWN_INSERT,
								 edge->xid != NO_XID ? edge->xid : reached.hangs_on});
	owner->is_on_path = false;
	return found;
}

List *
owner_ancestries(Owner *owner, Span span)
{
	return climb(NIL, (Ancestry){owner, NULL, span, true, true, NO_XID});
}

void
tenure_add(Tenure *tenure, const Ancestry *ancestry)
{
	if (ancestry->is_now)
		span_set_add(&pg_allocator, &tenure->now, ancestry->span);
	if (ancestry->was_before)
		span_set_add(&pg_allocator, &tenure->before, ancestry->span);
	if (ancestry->hangs_on != NO_XID)
		tenure->hangs_on = ancestry->hangs_on;
}

static List *
with_stints(List *stints, const SpanSet *one, const SpanSet *other, RowState change)
{
	for (int i = 0; i < one->count; i++)
	{
		SpanSet parts = span_set_clip(&pg_allocator, other, one->items[i], change == ROW_COMMITTED);
		Stint *added = palloc(parts.count * sizeof(Stint));

		for (int j = 0; j < parts.count; j++)
		{
			added[j] = (Stint){parts.items[j], change};
			stints = lappend(stints, &added[j]);
		}
	}
	return stints;
}

List *
tenure_stints(const Tenure *tenure)
{
	List *stints = with_stints(NIL, &tenure->now, &tenure->before, ROW_COMMITTED);

	stints = with_stints(stints, &tenure->now, &tenure->before, ROW_OWN_INSERT);
	return with_stints(stints, &tenure->before, &tenure->now, ROW_OWN_DELETE);
}

bool
state_in_stint(RowState *row_state, RowState change)
{
	if (*row_state == ROW_COMMITTED)
		*row_state = change;
	return change == ROW_COMMITTED || *row_state == change || (*row_state == ROW_IN_FLIGHT && change == ROW_OWN_INSERT);
}
