/*
 * catalog.c
 *	  Finding resched's own objects, whatever the search path.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "util/catalog.h"
#include "util/compat.h"

static Oid
our_schema(void)
{
	return get_namespace_oid("resched", false);
}

bool
builtin_table_exists(const char *name)
{
	return OidIsValid(get_relname_relid(name, our_schema()));
}

Oid
builtin_table(const char *name)
{
	Oid relid = get_relname_relid(name, our_schema());

	if (!OidIsValid(relid))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table resched.%s does not exist", name),
				errhint("Run SELECT resched.setup() to create the tables."));
	return relid;
}

bool
is_in_our_schema(Oid relid)
{
	return get_rel_namespace(relid) == our_schema();
}

Oid
resources_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("resources"), ObjectIdGetDatum(our_schema()));
}

Oid
gist_family(const char *opclass)
{
	return get_opclass_family(GetSysCacheOid3(CLAAMNAMENSP,
											  Anum_pg_opclass_oid,
											  ObjectIdGetDatum(GIST_AM_OID),
											  CStringGetDatum(opclass),
											  ObjectIdGetDatum(our_schema())));
}

Oid
internal_function(const char *name)
{
	Oid schema = get_namespace_oid("resched_internal", false);
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid function = InvalidOid;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (form->pronamespace == schema)
			function = form->oid;
	}
	ReleaseSysCacheList(namesakes);
	return function;
}

/* With no snapshot, as the catalogs are usually read. */
static List *
scan_catalog(Oid catalog, Oid index, Snapshot snapshot, ScanKey keys, int key_count)
{
	Relation table = table_open(catalog, AccessShareLock);
	SysScanDesc scan = systable_beginscan(table, index, true, snapshot, key_count, keys);
	List *tuples = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
		tuples = lappend(tuples, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return tuples;
}

static ScanKeyData
oid_key(AttrNumber column, Oid value)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	return key;
}

List *
catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	return scan_catalog(catalog, index, NULL, (ScanKeyData[]){oid_key(column, value)}, 1);
}

bool
catalog_has_name(Oid catalog, Oid index, const char *name)
{
	ScanKeyData key;

	ScanKeyInit(&key, get_object_attnum_name(catalog), BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(name));
	return scan_catalog(catalog, index, NULL, &key, 1) != NIL;
}

HeapTuple
catalog_row_even_if_deleted(Oid catalog, Oid index, Oid oid)
{
	List *versions = scan_catalog(catalog, index, SnapshotAny, (ScanKeyData[]){oid_key(1, oid)}, 1);

	return versions == NIL ? NULL : llast(versions);
}

List *
object_dependents(Oid catalog, Oid object)
{
	ScanKeyData keys[] = {oid_key(Anum_pg_depend_refclassid, catalog), oid_key(Anum_pg_depend_refobjid, object)};

	return scan_catalog(DependRelationId, DependReferenceIndexId, NULL, keys, lengthof(keys));
}

List *
users_functions(void)
{
	ScanKeyData made_by_users;

	ScanKeyInit(
		&made_by_users, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE, ObjectIdGetDatum(FirstNormalObjectId));
	return scan_catalog(ProcedureRelationId, ProcedureOidIndexId, NULL, &made_by_users, 1);
}

Oid
users_function_language(Oid function)
{
	HeapTuple tuple = function < FirstNormalObjectId ? NULL : SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language;
}

/* An update of a catalog's row fails if another is under way, so the row is locked first, which waits. */
void
function_renew(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Relation catalog;
	TupleTableSlot *latest;
	TM_FailureData failure;

	if (!HeapTupleIsValid(tuple))
		return;
	catalog = table_open(ProcedureRelationId, RowExclusiveLock);
	latest = table_slot_create(catalog, NULL);
	if (table_tuple_lock(catalog,
						 &tuple->t_self,
						 SnapshotAny,
						 latest,
						 GetCurrentCommandId(true),
						 LockTupleNoKeyExclusive,
						 LockWaitBlock,
						 TUPLE_LOCK_FLAG_FIND_LAST_VERSION,
						 &failure) == TM_Ok)
		CatalogTupleUpdate(catalog, &tuple->t_self, ExecCopySlotHeapTuple(latest));
	ExecDropSingleTupleTableSlot(latest);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

static List *
inherits_rows(Oid relid)
{
	return catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid, relid);
}

List *
table_ancestors(Oid relid)
{
	List *ancestors = NIL;

	foreach_ptr (HeapTupleData, row, inherits_rows(relid))
	{
		Oid parent = ((Form_pg_inherits) GETSTRUCT(row))->inhparent;

		ancestors = list_concat(lappend_oid(ancestors, parent), table_ancestors(parent));
	}
	return ancestors;
}

bool
is_newly_attached(Oid relid)
{
	List *rows = inherits_rows(relid);

	return rows != NIL &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(((HeapTuple) linitial(rows))->t_data));
}

bool
is_being_detached(Oid relid)
{
	List *rows = inherits_rows(relid);

	return rows != NIL && ((Form_pg_inherits) GETSTRUCT((HeapTuple) linitial(rows)))->inhdetachpending;
}

bool
is_newly_rewritten(Oid relid)
{
	Relation table = table_open(relid, NoLock);
#if PG_VERSION_NUM >= 160000
	SubTransactionId rewriter = table->rd_firstRelfilelocatorSubid;
#else
	SubTransactionId rewriter = table->rd_firstRelfilenodeSubid;
#endif

	table_close(table, NoLock);
	return rewriter != InvalidSubTransactionId;
}

CommandId
last_altering_command(Oid relid)
{
	return HeapTupleHeaderGetCmin(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid))->t_data);
}

static int
compare_children(const ListCell *a, const ListCell *b)
{
	Oid one = ((const Child *) lfirst(a))->relid;
	Oid other = ((const Child *) lfirst(b))->relid;

	return (one > other) - (one < other);
}

List *
table_children(Oid relid)
{
	List *rows = catalog_rows(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, relid);
	List *children = NIL;

	foreach_ptr (HeapTupleData, row, rows)
	{
		Form_pg_inherits form = (Form_pg_inherits) GETSTRUCT(row);
		Child *child = palloc(sizeof(Child));

		*child = (Child){form->inhrelid,
						 TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)),
						 form->inhdetachpending};
		children = lappend(children, child);
	}
	list_sort(children, compare_children);
	return children;
}

void
lock_existing_table(Oid relid, LOCKMODE mode)
{
	LockRelationOid(relid, mode);
	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", relid));
}

Oid
table_owner(Oid relid)
{
	return ((Form_pg_class) GETSTRUCT(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid))))->relowner;
}

char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid));
}

char *
qualified_operator(Oid operator_oid)
{
	HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(operator_oid));
	Form_pg_operator form;
	char *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator %u", operator_oid);
	form = (Form_pg_operator) GETSTRUCT(tuple);
	name =
		psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)), NameStr(form->oprname));
	ReleaseSysCache(tuple);
	return name;
}

void
set_for_now(const char *setting, const char *value)
{
	set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

int
exact_output_begin(void)
{
	int level = NewGUCNestLevel();

	set_for_now("datestyle", "ISO");
	set_for_now("intervalstyle", "postgres");
	set_for_now("extra_float_digits", "3");
	return level;
}

void
exact_output_end(int level)
{
	AtEOXact_GUC(true, level);
}

static char *
exact_text(Oid output, Datum value)
{
	int level = exact_output_begin();
	char *text = OidOutputFunctionCall(output, value);

	exact_output_end(level);
	return text;
}

Datum
convert_by_text(Datum value, Oid given, Oid wanted)
{
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	if (given == wanted)
		return value;
	getTypeOutputInfo(given, &output, &is_varlena);
	getTypeInputInfo(wanted, &input, &parameter);
	return OidInputFunctionCall(
		input, wanted == TEXTOID ? OidOutputFunctionCall(output, value) : exact_text(output, value), parameter, -1);
}

bool
role_owns_table(Oid role, Oid relid)
{
#if PG_VERSION_NUM >= 160000
	return object_ownercheck(RelationRelationId, relid, role);
#else
	return pg_class_ownercheck(relid, role);
#endif
}

bool
owns_table(Oid relid)
{
	return role_owns_table(GetUserId(), relid);
}

void
lock_own_table(Oid relid, LOCKMODE mode)
{
	lock_existing_table(relid, AccessShareLock);
	UnlockRelationOid(relid, AccessShareLock);
	if (!owns_table(relid))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)), get_rel_name(relid));
	lock_existing_table(relid, mode);
}

char *
regclass_literal(Oid relid)
{
	return psprintf("%s::pg_catalog.regclass", quote_literal_cstr(qualified_name(relid)));
}

NullableDatum
column_default(Oid relid, const char *column)
{
	Relation table = table_open(relid, AccessShareLock);
	Expr *expression = (Expr *) build_column_default(table, get_attnum(relid, column));
	EState *estate = CreateExecutorState();
	NullableDatum cell = {.isnull = true};

	if (expression != NULL)
		cell.value = ExecEvalExpr(ExecPrepareExpr(expression, estate), GetPerTupleExprContext(estate), &cell.isnull);
	FreeExecutorState(estate);
	table_close(table, NoLock);
	return cell;
}

bool
has_valid_index(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	foreach_oid (index_oid, indexes)
		if (get_index_isvalid(index_oid))
			return true;
	return false;
}
