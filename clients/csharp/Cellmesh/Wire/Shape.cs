#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;
    using System.IO;

    /// <summary>The type of a value, as the schema describes it. No member is a <c>ref</c>, so a shape may contain itself.</summary>
    internal sealed class Shape
    {
        /// <summary>Reading is recursive, and a stack overflow cannot be caught.</summary>
        private const int DepthMax = 128;
        public readonly string Type = "";
        public readonly List<Member> Members = new List<Member>();
        private readonly string name = "";

        private Shape(ProtoReader field, int depth)
        {
            if (depth > DepthMax) throw new InvalidDataException($"a shape nests deeper than {DepthMax}");
            while (field.Next())
            {
                if (field.Number == 1) Type = field.String;
                else if (field.Number == 2) name = field.String;
                else if (field.Number == 3) Members.Add(ReadMember(field.Message, depth));
            }
        }

        public static Shape Read(ProtoReader field)
        {
            var shape = new Shape(field, 1);
            shape.ResolveRefs(new List<Shape>());
            return shape;
        }

        public Member? Find(string? memberName)
        {
            foreach (var member in Members)
            {
                if (member.Name == memberName) return member;
            }
            return null;
        }

        private static Member ReadMember(ProtoReader field, int depth)
        {
            var member = new Member();
            while (field.Next())
            {
                if (field.Number == 1) member.Name = field.String;
                else if (field.Number == 2) member.Shape = new Shape(field.Message, depth + 1);
            }
            return member;
        }

        /// <summary>Puts the nearest enclosing shape of its name in the place of each ref.</summary>
        private void ResolveRefs(List<Shape> enclosing)
        {
            enclosing.Add(this);
            foreach (var member in Members)
            {
                if (member.Shape is { Type: "ref", name: var target })
                {
                    member.Shape = enclosing.FindLast(shape => shape.name == target)
                        ?? throw new InvalidDataException($"no shape named {target} encloses its ref");
                }
                else
                {
                    member.Shape?.ResolveRefs(enclosing);
                }
            }
            enclosing.RemoveAt(enclosing.Count - 1);
        }

        /// <summary>A struct's field, an enum's variant, the item of a list or an option, or the key or value of a map.</summary>
        internal sealed class Member
        {
            public string Name = "";
            public Shape? Shape;
        }
    }
}
