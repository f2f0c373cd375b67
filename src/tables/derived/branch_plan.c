/*
 * branch_plan.c
 *	  Planning the query that reads one branch of a view, and keeping the plan.
 *
 * The query is built as a tree and not as text, so no name is looked up again and no rule or policy is applied.  The
 * server's plan cache takes only text, hence our own.  A plan is generic, but is made with the values of the call at
 * hand as its estimates, and is made again now and then, since tables grow between their ANALYZEs.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parse_collate.h"
#include "parser/parse_oper.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "tables/derived/derived.h"
#include "tables/read/fixed_settings.h"
#include "tables/read/gist_rescan.h"
#include "tables/read/staleness.h"
#include "util/catalog.h"
#include "util/range_datum.h"

/* A plan is made again after 1, 2, 4 and so on uses, and then each time that it has had this many more. */
#define USES_BETWEEN_PLANS 1024

enum
{
	PARAMETER_SCAN = 1,
	PARAMETER_LOWER, /* the window, if that is a range */
	PARAMETER_UPPER,
	PARAMETER_TABLE,
	PARAMETER_TIDS,
	PARAMETER_KEYS,
	PARAMETER_KEY,
	PARAMETERS = PARAMETER_KEY + MAX_KEY_COLUMNS - 1
};

/* What tells one kept plan from another. */
typedef struct Shape
{
	const Branch *branch;
	int key_count;
	int anchor_member;
	bool has_span;
	bool endless;
} Shape;

typedef struct KeptPlan
{
	Shape shape;
	PlannedStmt *plan; /* NULL if it is stale */
	MemoryContext context;
	uint64 uses;
	dlist_node link;
	MemoryContextCallback on_free;
} KeptPlan;

static dlist_head kept_plans = DLIST_STATIC_INIT(kept_plans);
static uint64 invalidations;
static get_relation_info_hook_type other_hook;

static bool
has_span(const BranchQuery *query)
{
	return query->desc->window.start != NO_COLUMN && !span_contains(query->selection->span, SPAN_ALWAYS);
}

static bool
is_never_null(const Branch *branch, const Node *expression)
{
	const Var *var = (const Var *) expression;
	Relation table;
	bool never;

	if (!IsA(expression, Var))
		return false;
	table = table_open(list_nth_node(RangeTblEntry, branch->members, var->varno - 1)->relid, NoLock);
#if PG_VERSION_NUM >= 180000
	never = TupleDescCompactAttr(RelationGetDescr(table), var->varattno - 1)->attnullability == ATTNULLABLE_VALID;
#else
	never = TupleDescAttr(RelationGetDescr(table), var->varattno - 1)->attnotnull;
#endif
	table_close(table, NoLock);
	return never;
}

bool
branch_may_be_endless(const BranchQuery *query)
{
	int end = query->desc->window.end;

	return has_span(query) && end != NO_COLUMN && !is_never_null(query->branch, list_nth(query->branch->outputs, end));
}

static void
set_parameter(ParamListInfo parameters, int number, Oid type, Datum value)
{
	parameters->params[number - 1] = (ParamExternData){.value = value, .ptype = type};
}

static void
set_array(ParamListInfo parameters, int number, Oid type, Datum *elements, int count)
{
	int16 length;
	bool by_value;
	char align;

	get_typlenbyvalalign(type, &length, &by_value, &align);
	set_parameter(parameters,
				  number,
				  get_array_type(type),
				  PointerGetDatum(construct_array(elements, count, type, length, by_value, align)));
}

static Datum
bound_datum(int64 bound, Oid type)
{
	return type == DATEOID ? DateADTGetDatum(Max(Min(bound, DATEVAL_NOEND), DATEVAL_NOBEGIN)) : Int64GetDatum(bound);
}

static void
set_window(ParamListInfo parameters, const TableDesc *desc, Span span)
{
	Datum range = span_to_range(span, desc->window.type);
	Oid type = desc->types[desc->window.start];

	if (desc->window.end == NO_COLUMN)
		set_parameter(parameters, PARAMETER_LOWER, type, range);
	else
	{
		set_parameter(parameters, PARAMETER_LOWER, type, bound_datum(stored_range(range).lower, type));
		set_parameter(parameters, PARAMETER_UPPER, type, bound_datum(stored_range(range).upper, type));
	}
}

static void
set_anchors(ParamListInfo parameters, const Anchors *anchors)
{
	Datum *tids = palloc(anchors->count * sizeof(Datum));

	for (int i = 0; i < anchors->count; i++)
		tids[i] = PointerGetDatum(&anchors->tids[i]);
	set_parameter(parameters, PARAMETER_TABLE, OIDOID, ObjectIdGetDatum(anchors->relid));
	set_array(parameters, PARAMETER_TIDS, TIDOID, tids, anchors->count);
}

static void
set_keys(ParamListInfo parameters, const KeyShape *shape, const List *keys)
{
	Datum *firsts = palloc(list_length(keys) * sizeof(Datum));

	for (int i = 0; i < list_length(keys); i++)
		firsts[i] = *(const Datum *) list_nth(keys, i);
	if (shape->count > 0 && OidIsValid(get_array_type(shape->columns[0].type)))
		set_array(parameters, PARAMETER_KEYS, shape->columns[0].type, firsts, list_length(keys));
}

/* Those that the query has no use for are left without a type. */
static ParamListInfo
parameters_of(const BranchQuery *query, void *scan)
{
	const Selection *selection = query->selection;
	ParamListInfo parameters = makeParamList(PARAMETERS);

	memset(parameters->params, 0, PARAMETERS * sizeof(ParamExternData));
	set_parameter(parameters, PARAMETER_SCAN, INTERNALOID, PointerGetDatum(scan));
	for (int i = 0; i < selection->key_count; i++)
		set_parameter(parameters, PARAMETER_KEY + i, query->desc->key.columns[i].type, selection->key[i]);
	if (selection->among != NIL)
		set_keys(parameters, &query->desc->key, selection->among);
	if (has_span(query))
		set_window(parameters, query->desc, selection->span);
	if (query->anchors != NULL)
		set_anchors(parameters, query->anchors);
	return parameters;
}

static bool
is_set(ParamListInfo parameters, int number)
{
	return OidIsValid(parameters->params[number - 1].ptype);
}

static Node *
parameter(ParamListInfo parameters, int number)
{
	Param *node = makeNode(Param);
	Oid type = parameters->params[number - 1].ptype;

	node->paramkind = PARAM_EXTERN;
	node->paramid = number;
	node->paramtype = type;
	node->paramtypmod = -1;
	node->paramcollid = get_typcollation(type);
	node->location = -1;
	return (Node *) node;
}

static Node *
null_test(void *argument, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = argument;
	test->nulltesttype = type;
	test->location = -1;
	return (Node *) test;
}

static List *
catalog_operator(char *name)
{
	return list_make2(makeString("pg_catalog"), makeString(name));
}

static Node *
compare(char *operator_name, Node *left, Node *right)
{
	return (Node *) make_op(make_parsestate(NULL), catalog_operator(operator_name), left, right, NULL, -1);
}

/* By the equality of the key's type and under its collation, which a branch of a union need not have. */
static Node *
key_condition(const KeyColumn *column, Node *output, Node *value, bool any)
{
	Oid equality = lookup_type_cache(column->type, TYPECACHE_EQ_OPR)->eq_opr;
	Form_pg_operator form = (Form_pg_operator) GETSTRUCT(SearchSysCacheCopy1(OPEROID, ObjectIdGetDatum(equality)));
	List *name = list_make2(makeString(get_namespace_name(form->oprnamespace)), makeString(NameStr(form->oprname)));
	Expr *condition = any ? make_scalar_array_op(make_parsestate(NULL), name, true, output, value, -1)
						  : make_op(make_parsestate(NULL), name, output, value, NULL, -1);

	assign_expr_collations(NULL, (Node *) condition);
	exprSetInputCollation((Node *) condition, column->collation);
	if (any)
		((ScalarArrayOpExpr *) condition)->inputcollid = column->collation;
	return (Node *) condition;
}

/* They may let in a few rows too many, since key and window are checked again on each. */
static List *
selecting_quals(const BranchQuery *query, List *outputs, ParamListInfo parameters)
{
	const KeyColumn *key = query->desc->key.columns;
	const WindowColumns *window = &query->desc->window;
	List *quals = NIL;

	for (int i = 0; i < query->selection->key_count; i++)
		quals = lappend(quals,
						key_condition(&key[i], list_nth(outputs, i), parameter(parameters, PARAMETER_KEY + i), false));
	if (is_set(parameters, PARAMETER_KEYS))
		quals = lappend(quals, key_condition(key, linitial(outputs), parameter(parameters, PARAMETER_KEYS), true));
	if (!has_span(query))
		return quals;
	if (window->end == NO_COLUMN)
		return lappend(quals, compare("&&", list_nth(outputs, window->start), parameter(parameters, PARAMETER_LOWER)));
	quals = lappend(quals, compare("<=", list_nth(outputs, window->start), parameter(parameters, PARAMETER_UPPER)));
	return lappend(quals,
				   query->endless
					   ? null_test(list_nth(outputs, window->end), IS_NULL)
					   : compare(">=", list_nth(outputs, window->end), parameter(parameters, PARAMETER_LOWER)));
}

static Node *
table_column(int member)
{
	return (Node *) makeVar(member, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
}

static Node *
tid_column(int member)
{
	return (Node *) makeVar(member, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0);
}

/* The function's cost puts it first among a scan's conditions, and IS NOT NULL keeps it out of the estimates. */
static List *
member_quals(const BranchQuery *query, int member, ParamListInfo parameters)
{
	List *arguments = list_make4(parameter(parameters, PARAMETER_SCAN),
								 makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(member), false, true),
								 table_column(member),
								 tid_column(member));
	FuncExpr *call =
		makeFuncExpr(internal_function("admits"), BOOLOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	Node *admits = null_test(call, IS_NOT_NULL);

	if (member != query->anchor_member)
		return list_make1(admits);
	return list_make3(admits,
					  compare("=", table_column(member), parameter(parameters, PARAMETER_TABLE)),
					  make_scalar_array_op(make_parsestate(NULL),
										   catalog_operator("="),
										   true,
										   tid_column(member),
										   parameter(parameters, PARAMETER_TIDS),
										   -1));
}

static RangeTblRef *
add_member(ParseState *state, const RangeTblEntry *member)
{
	Relation table = table_open(member->relid, AccessShareLock);
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex =
		addRangeTableEntryForRelation(state, table, AccessShareLock, NULL, member->inh, true)->p_rtindex;
	table_close(table, NoLock);
	return reference;
}

static Query *
build_query(const BranchQuery *query, ParamListInfo parameters)
{
	Query *built = makeNode(Query);
	ParseState *state = make_parsestate(NULL);
	List *outputs = copyObject(query->branch->outputs);
	List *quals =
		list_concat(copyObject(query->branch->quals), selecting_quals(query, copyObject(outputs), parameters));
	List *from = NIL;

	foreach_ptr (const RangeTblEntry, member, query->branch->members)
	{
		from = lappend(from, add_member(state, member));
		quals = list_concat(member_quals(query, list_length(from), parameters), quals);
		outputs = lappend(lappend(outputs, table_column(list_length(from))), tid_column(list_length(from)));
	}
	foreach_ptr (Expr, output, outputs)
		built->targetList =
			lappend(built->targetList, makeTargetEntry(output, list_length(built->targetList) + 1, "output", false));
	built->commandType = CMD_SELECT;
	built->canSetTag = true;
	built->rtable = state->p_rtable;
#if PG_VERSION_NUM >= 160000
	built->rteperminfos = state->p_rteperminfos;
#endif
	built->jointree = makeFromExpr(from, (Node *) make_ands_explicit(quals));
	return built;
}

/*
 * Among all versions of rows nothing is unique, so a join must not stop at its first match: a deferrable index
 * promises the planner nothing.  A bitmap scan, or one that a merge join rewinds, reads only one version of a row.
 * What can go stale is not used at all.
 */
static void
weaken_indexes(PlannerInfo *root, Oid relid, bool inhparent, RelOptInfo *rel)
{
	List *sound = NIL;

	if (other_hook != NULL)
		other_hook(root, relid, inhparent, rel);
	foreach_ptr (IndexOptInfo, index, rel->indexlist)
	{
		index->immediate = index->amhasgetbitmap = index->amcanmarkpos = false;
		if (!index_can_go_stale(index->indexoid) &&
			!rescan_can_lose_rows(index->relam, index->opfamily, index->nkeycolumns))
			sound = lappend(sound, index);
	}
	rel->indexlist = sound;
	if (partitioning_can_go_stale(relid))
	{
		set_for_now("enable_partition_pruning", "off");
		set_for_now("enable_partitionwise_join", "off");
	}
}

/*
 * A CHECK constraint can go stale as an index can, so none is believed.  Constants are folded under the settings that
 * every run has.
 */
static PlannedStmt *
make_plan(const BranchQuery *query, ParamListInfo parameters)
{
	Query *built = build_query(query, parameters);
	get_relation_info_hook_type before = get_relation_info_hook;
	PlannedStmt *volatile plan = NULL;
	int settings = NewGUCNestLevel();

	settings_fix(query->branch->needs.follows_settings);
	set_for_now("constraint_exclusion", "off");
	if (before != weaken_indexes)
		other_hook = before;
	get_relation_info_hook = weaken_indexes;
	PG_TRY();
	{
		plan = planner(built, "", 0, parameters);
	}
	PG_FINALLY();
	{
		get_relation_info_hook = before;
	}
	PG_END_TRY();
	AtEOXact_GUC(false, settings);
	plan->jitFlags = PGJIT_NONE;
	return plan;
}

static void
invalidate_table(Datum unused, Oid relid)
{
	dlist_iter at;

	invalidations++;
	dlist_foreach(at, &kept_plans)
	{
		KeptPlan *kept = dlist_container(KeptPlan, link, at.cur);

		if (kept->plan != NULL && (!OidIsValid(relid) || list_member_oid(kept->plan->relationOids, relid)))
			kept->plan = NULL;
	}
}

/* The planner may have folded or inlined it. */
static void
invalidate_function(Datum unused, int cache, uint32 hash)
{
	invalidate_table(unused, InvalidOid);
}

static void
forget_plan(void *kept)
{
	dlist_delete(&((KeptPlan *) kept)->link);
}

static KeptPlan *
add_kept_plan(Derived *derived, Shape shape)
{
	static bool watching;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(derived));
	KeptPlan *kept = palloc(sizeof(KeptPlan));

	if (!watching)
	{
		CacheRegisterRelcacheCallback(invalidate_table, (Datum) 0);
		CacheRegisterSyscacheCallback(PROCOID, invalidate_function, (Datum) 0);
		watching = true;
	}
	*kept = (KeptPlan){.shape = shape, .on_free = {.func = forget_plan, .arg = kept}};
	derived->plans = lappend(derived->plans, kept);
	dlist_push_tail(&kept_plans, &kept->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &kept->on_free);
	MemoryContextSwitchTo(caller);
	return kept;
}

static KeptPlan *
find_kept_plan(const BranchQuery *query)
{
	Shape shape = {query->branch, query->selection->key_count, query->anchor_member, has_span(query), query->endless};

	foreach_ptr (KeptPlan, kept, query->desc->derived->plans)
		if (kept->shape.branch == shape.branch && kept->shape.key_count == shape.key_count &&
			kept->shape.anchor_member == shape.anchor_member && kept->shape.has_span == shape.has_span &&
			kept->shape.endless == shape.endless)
			return kept;
	return add_kept_plan(query->desc->derived, shape);
}

static void
keep_plan(KeptPlan *kept, PlannedStmt *plan)
{
	MemoryContext caller;

	/* A caller further up may still be running the old one. */
	kept->plan = NULL;
	if (kept->context != NULL)
		MemoryContextSetParent(kept->context, TopTransactionContext);
	kept->context = AllocSetContextCreate(GetMemoryChunkContext(kept), "resched plan", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(kept->context);
	kept->plan = copyObject(plan);
	MemoryContextSwitchTo(caller);
}

/* Taking the locks of partitions is what brings news of changes to them. */
static bool
is_still_good(KeptPlan *kept)
{
	kept->uses++;
	if (kept->uses % USES_BETWEEN_PLANS == 0 || (kept->uses & (kept->uses - 1)) == 0)
		return false;
	foreach_ptr (const RangeTblEntry, entry, kept->plan == NULL ? NIL : kept->plan->rtable)
		if (entry->rtekind == RTE_RELATION)
			LockRelationOid(entry->relid, AccessShareLock);
	return kept->plan != NULL;
}

/* Others no longer count its rows, so a check must not take their removal for room that it has freed. */
static bool
reads_detached_partition(const PlannedStmt *plan)
{
	foreach_ptr (const RangeTblEntry, entry, plan->rtable)
		if (entry->rtekind == RTE_RELATION && is_being_detached(entry->relid))
			return true;
	return false;
}

PlannedStmt *
branch_plan(const BranchQuery *query, void *scan, ParamListInfo *parameters)
{
	bool is_bulk = query->selection->among != NIL || (query->anchors != NULL && query->anchors->count > 1);
	KeptPlan *kept = is_bulk ? NULL : find_kept_plan(query);
	uint64 before;
	PlannedStmt *plan;

	/* ATTACH PARTITION takes no lock that conflicts with ours. */
	if (query->desc->is_partitioned)
		AcceptInvalidationMessages();
	*parameters = parameters_of(query, scan);
	if (kept != NULL && is_still_good(kept))
		return kept->plan;
	before = invalidations;
	plan = make_plan(query, *parameters);
	if (kept != NULL && !reads_detached_partition(plan) && invalidations == before && !plan->transientPlan)
		keep_plan(kept, plan);
	return plan;
}
