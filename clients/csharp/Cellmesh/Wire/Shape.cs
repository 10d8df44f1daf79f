#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;
    using System.IO;

    /// <summary>The type of a value, as the schema describes it. Refs are resolved, so a shape may contain itself.</summary>
    internal sealed class Shape
    {
        /// <summary>Reading is recursive, and a stack overflow cannot be caught.</summary>
        private const int DepthMax = 128;
        public readonly string Type = "";
        public readonly List<Member> Members = new List<Member>();
        private readonly string name = "";

        private Shape(ProtoReader reader, int depth)
        {
            if (depth > DepthMax) throw new InvalidDataException($"a shape nests deeper than {DepthMax}");
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case ShapeFields.Type: Type = reader.String; break;
                    case ShapeFields.Name: name = reader.String; break;
                    case ShapeFields.Members: Members.Add(ReadMember(reader.Message, depth)); break;
                }
            }
        }

        public static Shape Read(ProtoReader reader)
        {
            var shape = new Shape(reader, 1);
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

        private static Member ReadMember(ProtoReader reader, int depth)
        {
            var member = new Member();
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case MemberFields.Name: member.Name = reader.String; break;
                    case MemberFields.Shape: member.Shape = new Shape(reader.Message, depth + 1); break;
                }
            }
            return member;
        }

        /// <summary>Replaces each ref with the nearest enclosing shape that has its name.</summary>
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
