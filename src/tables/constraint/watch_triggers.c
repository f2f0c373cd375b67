/*
 * watch_triggers.c
 *	  The triggers that notice the writes to a guarded table which no check accounts for.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "tables/constraint/base_triggers.h"
#include "tables/constraint/stored_triggers.h"
#include "tables/constraint/watch_triggers.h"
#include "util/catalog.h"
#include "util/rel_cache.h"
#include "util/spi.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_watch);
VERSIONED_FUNCTION(resched_watch_table);

typedef struct Watcher
{
	const char *label;
	char mode;
} Watcher;

static const Watcher removal = {"resched_removal", TRIGGER_FIRES_ON_ORIGIN};
static const Watcher replica = {"resched_replica", TRIGGER_FIRES_ON_REPLICA};

static bool
is_guard_of_loads(Form_pg_trigger trigger)
{
	return TRIGGER_FOR_ROW(trigger->tgtype) &&
		   (trigger->tgfoid == internal_function("guard") || trigger->tgfoid == internal_function("guard_rows") ||
			trigger->tgfoid == internal_function("guard_base"));
}

/* The name of one that is not its parent's, or NULL. */
static const char *
own_guard(Oid relid)
{
	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
		if (is_guard_of_loads(trigger_form(tuple)) && !OidIsValid(trigger_form(tuple)->tgparentid))
			return NameStr(trigger_form(tuple)->tgname);
	return NULL;
}

bool
table_is_context(Oid relid)
{
	static const char *const names[] = {"capacities", "devices", "quotas", "owners"};

	for (size_t i = 0; is_in_our_schema(relid) && i < lengthof(names); i++)
		if (strcmp(get_rel_name(relid), names[i]) == 0)
			return true;
	return false;
}

/* The one among a table's triggers that counts the writes of "root", which is that table or one above it. */
static Form_pg_trigger
find_watcher(const Watcher *watcher, const List *triggers, Oid root)
{
	foreach_ptr (HeapTupleData, tuple, triggers)
	{
		Form_pg_trigger trigger = trigger_form(tuple);

		if (trigger->tgfoid == internal_function("watch") && trigger->tgnargs == 1 &&
			strcmp(trigger_text(tuple, Anum_pg_trigger_tgargs), watcher->label) == 0 &&
			trigger_named_relation(tuple) == root)
			return trigger;
	}
	return NULL;
}

static bool
fires_in(Form_pg_trigger trigger, char mode)
{
	return trigger != NULL && (trigger->tgenabled == mode || trigger->tgenabled == TRIGGER_FIRES_ALWAYS);
}

static void
add_to_stamp(TableWatch *watch, Oid object, HeapTuple tuple)
{
	TransactionId xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);

	watch->stamp += hash_bytes_extended((const unsigned char *) (uint32[]){object, xmin}, 2 * sizeof(uint32), 0);
	if (TransactionIdIsCurrentTransactionId(xmin))
		watch->altered_by = GetTopTransactionId();
}

static void
add_table(CacheEntry *cache, TableWatch *watch, Oid relid, Oid root)
{
	HeapTuple class = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	List *triggers = triggers_on(relid);
	bool has_guard = false;

	watch->tables = lappend_oid(watch->tables, relid);
	if (HeapTupleIsValid(class))
		add_to_stamp(watch, relid, class);
	foreach_ptr (HeapTupleData, tuple, triggers)
	{
		Form_pg_trigger trigger = trigger_form(tuple);

		add_to_stamp(watch, trigger->oid, tuple);
		has_guard |= is_guard_of_loads(trigger);
		watch->is_watched &= !is_guard_of_loads(trigger) || fires_in(trigger, TRIGGER_FIRES_ON_ORIGIN);
	}
	watch->is_watched &= has_guard && fires_in(find_watcher(&removal, triggers, root), removal.mode) &&
						 fires_in(find_watcher(&replica, triggers, root), replica.mode);
	foreach_oid (child, find_inheritance_children(relid, NoLock))
	{
		cache_watch(cache, child);
		if (!is_being_detached(child))
			add_table(cache, watch, child, root);
	}
}

static void *
describe_watch(CacheEntry *cache, Oid relid)
{
	TableWatch *watch = palloc(sizeof(TableWatch));

	cache_depend(cache, relid);
	*watch = (TableWatch){.is_watched = true, .base_triggers = base_triggers_on(relid)};
	add_table(cache, watch, relid, relid);
	return watch;
}

const TableWatch *
table_watch(Oid relid)
{
	return cache_fetch(relid, describe_watch);
}

/* Within one transaction, a catalog row can change without its stamp's changing. */
bool
table_watch_covers(const TableWatch *watch, const Definition *definition)
{
	if (!watch->is_watched || watch->altered_by == GetTopTransactionId())
		return false;
	foreach_ptr (const BaseTrigger, base, definition != NULL ? watch->base_triggers : NIL)
		if (!base->on_truncate && base->relation == definition->relid && strcmp(base->token, definition->token) == 0)
			return true;
	return definition == NULL || !definition->is_derived;
}

static bool
fires_throughout(const Watcher *watcher, Oid relid)
{
	foreach_oid (table, find_all_inheritors(relid, NoLock, NULL))
		if (!fires_in(find_watcher(watcher, triggers_on(table), relid), watcher->mode))
			return false;
	return true;
}

/*
 * SQL can set a trigger's mode only by ALTER TABLE, which is refused while the table is in use.  It is named after a
 * guard, whose name must already differ from those on any table that is attached to this one.
 */
static void
create_watcher(const Watcher *watcher, Oid relid)
{
	Form_pg_trigger old = find_watcher(watcher, triggers_on(relid), relid);
	char *command =
		psprintf("CREATE OR REPLACE TRIGGER %s AFTER %sUPDATE OR DELETE ON %s FOR EACH ROW"
				 " WHEN (resched_internal.note_write(%s)) EXECUTE FUNCTION resched_internal.watch('%s')",
				 quote_identifier(
					 old != NULL ? NameStr(old->tgname)
								 : free_trigger_name(relid, makeObjectName(own_guard(relid), NULL, watcher->label))),
				 watcher == &replica || table_is_context(relid) ? "INSERT OR " : "",
				 qualified_name(relid),
				 regclass_literal(relid),
				 watcher->label);
	RawStmt *parsed = linitial(raw_parser(command, RAW_PARSE_DEFAULT));

	CreateTriggerFiringOn(castNode(CreateTrigStmt, parsed->stmt),
						  command,
						  relid,
						  InvalidOid,
						  InvalidOid,
						  InvalidOid,
						  InvalidOid,
						  InvalidOid,
						  NULL,
						  false,
						  false,
						  watcher->mode);
	CommandCounterIncrement();
}

/* A temporary table gets none, since a commit can empty it unnoticed. */
void
watch_triggers_create(Oid relid)
{
	const Watcher *watchers[] = {&removal, &replica};

	if (own_guard(relid) == NULL || get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		return;
	for (size_t i = 0; i < lengthof(watchers); i++)
		if (!fires_throughout(watchers[i], relid))
			create_watcher(watchers[i], relid);
}

void
watch_triggers_release(Oid relid)
{
	if (AfterTriggerPendingOnRel(relid))
		return;
	foreach_ptr (HeapTupleData, tuple, triggers_on(relid))
		if (trigger_form(tuple)->tgfoid == internal_function("watch") && !OidIsValid(trigger_form(tuple)->tgparentid) &&
			own_guard(relid) == NULL)
			(void) trigger_remove(trigger_form(tuple)->oid);
}

void
watch_triggers_restore_mode(Oid relid)
{
	foreach_oid (root, lcons_oid(relid, table_ancestors(relid)))
	{
		Form_pg_trigger trigger = find_watcher(&replica, triggers_on(relid), root);

		if (trigger != NULL && trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN)
			command_run(psprintf("ALTER TABLE %s ENABLE REPLICA TRIGGER %s",
								 qualified_name(relid),
								 quote_identifier(NameStr(trigger->tgname))));
	}
}

/* Their condition is never true. */
Datum
resched_watch(PG_FUNCTION_ARGS)
{
	return PointerGetDatum(NULL);
}

/* (relation), for setup() and an update of the extension */
Datum
resched_watch_table(PG_FUNCTION_ARGS)
{
	lock_own_table(PG_GETARG_OID(0), AccessShareLock);
	watch_triggers_create(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}
