/*
 * branches.c
 *	  Flattening a view into a union of inner joins of tables.
 *
 * Each row of such a view comes from one row of each table of a branch.  So a row can appear only when one of those
 * is written, and vanish only when one is replaced or deleted, which is all that the guard relies on.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "tables/derived/branches.h"
#include "tables/read/mutability.h"
#include "tables/read/predicate.h"
#include "util/compat.h"

/* A join of unions multiplies them, and each is a query at every check. */
#define MAX_BRANCHES 64

/* The view that is being read, and those that led to it. */
typedef struct Source
{
	CacheEntry *cache;
	List **views; /* all that have been read */
	Oid relid;
	const struct Source *outer;
} Source;

/* A branch of one query, while it is put together. */
typedef struct Joined
{
	const Query *query;
	Branch branch;
	List **outputs; /* of each item of its FROM, by range table index */
} Joined;

static List *query_branches(const Source *source, const Query *query);

static void
refuse_if(bool found, Oid relid, const char *construct)
{
	if (found)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot guard \"%s\", since it uses %s", get_rel_name(relid), construct),
				errhint("A guarded view is a UNION ALL of inner joins of tables, with immutable expressions."));
}

static void
check_clauses(Oid relid, const Query *query)
{
	refuse_if(query->hasRecursive, relid, "recursion");
	refuse_if(query->cteList != NIL, relid, "WITH");
	refuse_if(query->hasAggs || query->havingQual != NULL, relid, "an aggregate");
	refuse_if(query->groupClause != NIL || query->groupingSets != NIL, relid, "GROUP BY");
	refuse_if(query->distinctClause != NIL, relid, "DISTINCT");
	refuse_if(query->hasWindowFuncs, relid, "a window function");
	refuse_if(query->hasTargetSRFs, relid, "a set-returning function");
	refuse_if(query->hasSubLinks, relid, "a subquery in an expression");
	refuse_if(query->limitCount != NULL || query->limitOffset != NULL, relid, "LIMIT or OFFSET");
	refuse_if(query->rowMarks != NIL, relid, "FOR UPDATE or FOR SHARE");
}

static Branch *
table_branch(Relation table, bool inherits)
{
	Branch *branch = palloc0(sizeof(Branch));
	RangeTblEntry *member = makeNode(RangeTblEntry);

	member->relid = RelationGetRelid(table);
	member->inh = inherits;
	branch->members = list_make1(member);
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		branch->outputs = lappend(
			branch->outputs, makeVar(1, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0));
	}
	return branch;
}

static List *
relation_branches(const Source *source, bool inherits)
{
	Oid user = source->outer != NULL ? source->outer->relid : source->relid;
	Relation relation;
	char kind;
	List *branches;

	for (const Source *outer = source->outer; outer != NULL; outer = outer->outer)
		refuse_if(outer->relid == source->relid, user, "recursion");
	cache_depend(source->cache, source->relid);
	relation = relation_open(source->relid, NoLock);
	kind = relation->rd_rel->relkind;
	refuse_if(kind != RELKIND_VIEW && kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE,
			  user,
			  psprintf("\"%s\", which is no ordinary table or view", RelationGetRelationName(relation)));
	if (kind == RELKIND_VIEW)
	{
		if (source->views != NULL)
			*source->views = list_append_unique_oid(*source->views, source->relid);
		branches = query_branches(source, copyObject(get_view_query(relation)));
	}
	else
		branches = list_make1(table_branch(relation, inherits));
#if PG_VERSION_NUM >= 150000
	foreach_ptr (Branch, branch, branches)
		branch->is_invokers |= kind == RELKIND_VIEW && RelationHasSecurityInvoker(relation);
#endif
	relation_close(relation, NoLock);
	return branches;
}

static List *
item_branches(const Source *source, const RangeTblEntry *item)
{
	refuse_if(item->lateral, source->relid, "LATERAL");
	if (item->rtekind == RTE_SUBQUERY)
		return query_branches(source, item->subquery);
	refuse_if(item->rtekind != RTE_RELATION, source->relid, "a function or VALUES in FROM");
	refuse_if(item->tablesample != NULL, source->relid, "TABLESAMPLE");
	return relation_branches(&(Source){source->cache, source->views, item->relid, source}, item->inh);
}

/* The server looks the cast up at each use of the view, and records nothing that would tell us of a change to it. */
static Node *
cast_for_union(Oid relid, Node *output, Oid type)
{
	Node *sample = (Node *) makeNullConst(exprType(output), -1, InvalidOid);

	if (expression_needs(coerce_to_common_type(NULL, sample, type, "UNION")).calls_user_code)
		refuse_if(true, relid, psprintf("a user's cast to %s in a UNION without writing it out", format_type_be(type)));
	return coerce_to_common_type(NULL, output, type, "UNION");
}

static List *
union_branches(const Source *source, const Query *query, const Node *node)
{
	const SetOperationStmt *operation = (const SetOperationStmt *) node;
	List *branches;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return item_branches(source, rt_fetch(((const RangeTblRef *) node)->rtindex, query->rtable));
	refuse_if(operation->op != SETOP_UNION, source->relid, "INTERSECT or EXCEPT");
	refuse_if(!operation->all, source->relid, "UNION without ALL");
	branches =
		list_concat(union_branches(source, query, operation->larg), union_branches(source, query, operation->rarg));
	foreach_ptr (Branch, branch, branches)
	{
		ListCell *output;
		ListCell *type;

		forboth(output, branch->outputs, type, operation->colTypes) lfirst(output) =
			cast_for_union(source->relid, lfirst(output), lfirst_oid(type));
	}
	return branches;
}

/* Collects the indexes of the items that are joined, and the conditions. */
static void
read_from(Oid relid, Node *node, List **items, List **quals)
{
	if (IsA(node, RangeTblRef))
		*items = lappend(*items, node);
	else if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;

		refuse_if(join->jointype != JOIN_INNER, relid, "an outer join");
		read_from(relid, (Node *) makeFromExpr(list_make2(join->larg, join->rarg), join->quals), items, quals);
	}
	else
	{
		foreach_ptr (Node, item, ((FromExpr *) node)->fromlist)
			read_from(relid, item, items, quals);
		*quals = list_concat(*quals, make_ands_implicit((Expr *) ((FromExpr *) node)->quals));
	}
}

static Joined *
join_item(const Joined *so_far, int index, const Branch *item)
{
	Joined *joined = palloc(sizeof(Joined));
	Size size = (list_length(so_far->query->rtable) + 1) * sizeof(List *);
	List *shifted = copyObject(list_make2(item->quals, item->outputs));

	OffsetVarNodes((Node *) shifted, list_length(so_far->branch.members), 0);
	*joined = (Joined){so_far->query,
					   {.members = list_concat_copy(so_far->branch.members, item->members),
						.quals = list_concat_copy(so_far->branch.quals, linitial(shifted)),
						.is_invokers = so_far->branch.is_invokers || item->is_invokers},
					   memcpy(palloc(size), so_far->outputs, size)};
	joined->outputs[index] = lsecond(shifted);
	return joined;
}

static Node *
substitute(Node *node, void *state)
{
	const Joined *joined = state;
	const Var *var = (const Var *) node;
	const RangeTblEntry *item;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, substitute, state);
	item = joined->query == NULL ? NULL : rt_fetch(var->varno, joined->query->rtable);
	if (item != NULL && item->rtekind == RTE_JOIN)
		return substitute(list_nth(item->joinaliasvars, var->varattno - 1), state);
	return copyObject((Node *) list_nth(joined->outputs[var->varno], var->varattno - 1));
}

static Branch *
finish_branch(Joined *joined, List *quals, List *targets)
{
	joined->branch.quals = list_concat(joined->branch.quals, (List *) substitute((Node *) quals, joined));
	joined->branch.outputs = (List *) substitute((Node *) targets, joined);
	return &joined->branch;
}

static List *
join_branches(const Source *source, const Query *query)
{
	Joined none = {query, {0}, palloc0((list_length(query->rtable) + 1) * sizeof(List *))};
	List *joins = list_make1(memcpy(palloc(sizeof(Joined)), &none, sizeof(Joined)));
	List *items = NIL;
	List *quals = NIL;
	List *targets = NIL;
	List *branches = NIL;

	read_from(source->relid, (Node *) query->jointree, &items, &quals);
	foreach_ptr (TargetEntry, target, query->targetList)
		if (!target->resjunk)
			targets = lappend(targets, target->expr);
	foreach_ptr (const Var, var, pull_var_clause((Node *) list_make2(quals, targets), 0))
		refuse_if(var->varattno <= 0, source->relid, "a whole row or a system column");
	foreach_ptr (const RangeTblRef, item, items)
	{
		List *wider = NIL;

		foreach_ptr (const Branch, branch, item_branches(source, rt_fetch(item->rtindex, query->rtable)))
			foreach_ptr (const Joined, joined, joins)
				wider = lappend(wider, join_item(joined, item->rtindex, branch));
		joins = wider;
		refuse_if(list_length(joins) > MAX_BRANCHES, source->relid, "too many unions");
	}
	foreach_ptr (Joined, joined, joins)
		branches = lappend(branches, finish_branch(joined, quals, targets));
	return branches;
}

static List *
query_branches(const Source *source, const Query *query)
{
	check_stack_depth();
	check_clauses(source->relid, query);
	return query->setOperations != NULL ? union_branches(source, query, query->setOperations)
										: join_branches(source, query);
}

List *
branches_of(CacheEntry *cache, Oid relid, List **views)
{
	return relation_branches(&(Source){cache, views, relid, NULL}, true);
}

Node *
branch_expression(const Branch *branch, Node *expression)
{
	return substitute(expression, &(Joined){.outputs = (List *[]){NIL, branch->outputs}});
}

static bool
refuse_if_mutable(Oid function, void *relid)
{
	refuse_if(func_volatile(function) != PROVOLATILE_IMMUTABLE,
			  *(Oid *) relid,
			  psprintf("%s(), which is not immutable", get_func_name(function)));
	return false;
}

static bool
name_mutable_function(Node *node, void *relid)
{
	return node != NULL && (check_functions_in_node(node, refuse_if_mutable, relid) ||
							expression_tree_walker(node, name_mutable_function, relid));
}

void
require_immutable(Oid relid, Node *expression)
{
	(void) name_mutable_function(expression, &relid);
	refuse_if(expression_is_mutable(expression), relid, "a value that is not immutable, such as CURRENT_DATE");
}
