#nullable enable

namespace Cellmesh
{
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>What has happened to a field, or to something in one.</summary>
    public enum ChangeKind
    {
        /// <summary>An item was inserted, or the field is shown from now on.</summary>
        Added = EditKind.Added,
        /// <summary>An item was removed, or the field is hidden from now on.</summary>
        Removed = EditKind.Removed,
        /// <summary>Another item took an item's place.</summary>
        Replaced = EditKind.Replaced,
        /// <summary>The same item or field has a new value.</summary>
        Modified = EditKind.Modified,
    }

    /// <summary>One change to an entity that the client already saw.</summary>
    public sealed class Change
    {
        internal Change(ChangeKind kind, Field field, IReadOnlyList<Value> path, Value? before, Value? after)
        {
            Kind = kind;
            Component = field.Component;
            Field = field.Name;
            Path = path;
            Before = before;
            After = after;
        }

        /// <summary>What has happened at the end of <see cref="Path"/>.</summary>
        public ChangeKind Kind { get; }

        /// <summary>The component's name, as the game has it.</summary>
        public string Component { get; }

        /// <summary>The field's name, as the game has it.</summary>
        public string Field { get; }

        /// <summary>The indices, keys and names that lead into the field's value. Empty for the whole field.</summary>
        public IReadOnlyList<Value> Path { get; }

        /// <summary>Null if it was added.</summary>
        public Value? Before { get; }

        /// <summary>Null if it was removed.</summary>
        public Value? After { get; }
    }
}
