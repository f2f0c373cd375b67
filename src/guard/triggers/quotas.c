/*
 * quotas.c
 *	  The checks for a change to a quota, or to an owner's place in the tree.  Each is a lowering, judged from now on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "guard/triggers/triggers.h"
#include "tables/builtin/gauges.h"
#include "util/pg_allocator.h"

/* Which of the key's gauges the change bears on is found as they are read. */
static KeyCheck *
check_from_now(const Rule *rule, const TableDesc *desc, const Datum *key, Span span)
{
	KeyCheck *check = palloc(sizeof(KeyCheck));
	Instant now = GetCurrentTimestamp();

	*check = (KeyCheck){.rule = rule,
						.desc = desc,
						.key = key_copy(rule_key(rule), key),
						.versions = timeline_empty(&pg_allocator, dimensions_create(&pg_allocator), rule->bounding),
						.from = now,
						.growth = growth_everywhere(&pg_allocator, span_intersect(span, (Span){now, INSTANT_MAX}))};
	return check;
}

/* The owner, and its children, on which its rows may bear too. */
static List *
owner_and_children(const KeyCheck *check, ReadView *view)
{
	Owner *parent;
	List *keys;

	view->owners = owner_tree_read(check->rule->owners, rule_key(check->rule), view);
	parent = owner_named(view->owners, check->key[0]);
	keys = list_make1(&parent->name);
	foreach_ptr (Owner, owner, view->owners->owners)
		for (const Edge *edge = owner->edges; edge != NULL; edge = edge->next)
			if (edge->parent == parent && edge->span.end > check->from && llast(keys) != &owner->name)
				keys = lappend(keys, &owner->name);
	return keys;
}

/* The default's own key is judged too, so that a row in flight that cannot be read is always waited for. */
static List *
all_in_use(const KeyCheck *check, ReadView *view)
{
	List *keys = owners_in_use(check->rule, view, check->growth.hull);

	return lappend(keys, &owner_named(view->owners, check->key[0])->name);
}

static void
add_owner_of_quota(Change *change, const Rule *rule, const RowVersion *version, Span span)
{
	KeyCheck *check = check_from_now(rule, rule->bounds, version->values, span);

	check->find_keys = text_is(version->values[BOUND_KEY], DEFAULT_OWNER) ? all_in_use : owner_and_children;
	change_add_check(change, check);
}

/* An owner that loses its last row comes under the default. */
void
change_add_quota(Change *change, const Builtin *builtin)
{
	const Rule *rule = &builtin->accounts;
	RowVersion old;
	RowVersion new;
	bool has_old = change_version(change, rule->bounds, ROW_OWN_DELETE, &old);
	bool has_new = change_version(change, rule->bounds, ROW_OWN_INSERT, &new);

	change_add_gate(change, gate_of_key(rule, NULL));
	if (has_new)
		add_owner_of_quota(change, rule, &new, new.span);
	if (has_old && !text_is(old.values[BOUND_KEY], DEFAULT_OWNER) &&
		!(has_new && key_equal(rule_key(rule), old.values, new.values)))
		add_owner_of_quota(change, rule, &old, SPAN_ALWAYS);
}

/* The transaction in flight on which a cycle through the owner hangs, or NO_XID.  Refuses one that hangs on none. */
static Xid
cycle_xid(Datum name, const ReadView *view)
{
	const Rule *rule = &builtin_rules()->quotas;
	OwnerTree *tree = owner_tree_read_above(rule->owners, rule_key(rule), view, name);
	Owner *owner = linitial(tree->owners);
	Span always_from_now = {INSTANT_MAX - 1, INSTANT_MAX};
	Xid xid = tree->blocking_xid;

	foreach_ptr (const Ancestry, ancestry, owner_ancestries(owner, always_from_now))
	{
		for (const Edge *edge = ancestry->ancestor->edges; ancestry->is_now && edge != NULL; edge = edge->next)
		{
			if (edge->parent != owner || edge->row_state == ROW_OWN_DELETE || edge->span.end != INSTANT_MAX)
				continue;
			if ((xid = edge->xid != NO_XID ? edge->xid : ancestry->hangs_on) == NO_XID)
				ereport(ERROR,
						errcode(ERRCODE_CHECK_VIOLATION),
						errmsg("owner \"%s\" would be beneath itself", TextDatumGetCString(name)),
						errhint("Give it a parent that is not beneath it."));
		}
	}
	return xid;
}

static void
note_found(const TableDesc *desc, const RowVersion *version, void *found)
{
	*(bool *) found = true;
}

/* Those that are or ever were a parent. */
typedef struct Parents
{
	FullTransactionId transaction;
	SubTransactionId subtransaction;
	CommandId command;
	KeyMap *names; /* NULL if a row could not be read */
} Parents;

static KeyMap *
read_parents(const Rule *rule, const ReadView *view)
{
	static MemoryContext context;
	const OwnerTree *tree = owner_tree_read(rule->owners, rule_key(rule), view);
	MemoryContext caller;
	KeyMap *names;

	if (tree->blocking_xid != NO_XID)
		return NULL;
	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "resched parents", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(context);
	caller = MemoryContextSwitchTo(context);
	names = key_map_create(rule_key(rule), 8);
	foreach_ptr (const Owner, owner, tree->owners)
		for (const Edge *edge = owner->edges; edge != NULL; edge = edge->next)
			if (key_map_find(names, &edge->parent->name) == NULL)
			{
				Datum *name = key_copy(rule_key(rule), &edge->parent->name);

				key_map_put(names, name, name);
			}
	MemoryContextSwitchTo(caller);
	return names;
}

/*
 * No index leads to former children.  But all of a command's rows are published before its first check, so one reading
 * serves for them all: whoever adds a child later sees them.
 */
static bool
may_have_had_children(const Rule *rule, const ReadView *view, CommandId command, const Datum *key)
{
	static Parents known;

	if (known.names == NULL || !FullTransactionIdEquals(known.transaction, GetTopFullTransactionId()) ||
		known.subtransaction != GetCurrentSubTransactionId() || known.command != command)
	{
		known = (Parents){GetTopFullTransactionId(), GetCurrentSubTransactionId(), command, NULL};
		known.names = read_parents(rule, view);
	}
	return known.names == NULL || key_map_find(known.names, key) != NULL;
}

/*
 * It saves reading the whole tree for each of many new owners.  Past bookings and former children count, since a first
 * row brings them to a budget.  The claim must be held, as for any look.
 */
static bool
may_bring_load(const Rule *rule, CommandId command, const Datum *key)
{
	ReadView view = view_begin_in_flight();
	bool found = false;

	if (!has_no_quotas(rule, &view))
	{
		scan_table(
			rule->loads, &(Selection){.key = key, .key_count = 1, .span = SPAN_ALWAYS}, &view, note_found, &found);
		found = found || may_have_had_children(rule, &view, command, key);
	}
	view_end(&view);
	return found;
}

void
change_add_owner(Change *change, const Builtin *builtin)
{
	const Rule *rule = &builtin->quotas;
	RowVersion new;
	ReadView view;

	if (!change_version(change, rule->owners, ROW_OWN_INSERT, &new))
		return;
	claim_take();
	change->find_blocker = cycle_xid;
	change->blocker_key = new.values[OWNER_NAME];
	view = view_begin_in_flight();
	change->is_blocked = cycle_xid(change->blocker_key, &view) != NO_XID;
	view_end(&view);
	change_add_gate(change, gate_of_key(rule, NULL));

	/* While it waits, others may book beneath it. */
	if (change->is_blocked || may_bring_load(rule, change->command, new.values))
		change_add_check(change, check_from_now(rule, rule->owners, new.values, SPAN_ALWAYS));
}
