#nullable enable

namespace Cellmesh.Motion
{
    using System;

    /// <summary>
    /// The grid of the player's space, if the game shows it with <c>cellmesh_action::walls</c>. If it does not, every tile is
    /// open. The name <c>Walls</c> is left to the game's generated component.
    /// </summary>
    public readonly struct WallGrid
    {
        private readonly ReadOnlyMemory<byte> walkable;
        private readonly ReadOnlyMemory<byte> transparent;

        /// <summary>A grid that ships with the client. Its bits go row by row, lowest bit first.</summary>
        public WallGrid(int width, ReadOnlyMemory<byte> walkable, ReadOnlyMemory<byte> transparent)
        {
            Width = width;
            this.walkable = walkable;
            this.transparent = transparent;
        }

        /// <summary>The number of tiles along x, or 0 if there is no grid.</summary>
        public int Width { get; }

        /// <summary>The walls as of the last poll. This copies no bits, so it is cheap to call in each step.</summary>
        public static WallGrid Of(Client client)
        {
            if (client.Space is null || !client.Entities.TryGetValue(client.Space.Entity, out var space)) return default;

            return new WallGrid(
                space.Get("Walls", "width")?.IndexBelow(int.MaxValue) ?? 0,
                space.Get("Walls", "walkable")?.AsBytes ?? default,
                space.Get("Walls", "transparent")?.AsBytes ?? default);
        }

        /// <summary>Whether a tile can be walked on.</summary>
        public bool IsWalkable(int x, int z) => IsSet(walkable.Span, x, z);

        /// <summary>Whether sight and shots pass over a tile.</summary>
        public bool IsTransparent(int x, int z) => IsSet(transparent.Span, x, z);

        private bool IsSet(ReadOnlySpan<byte> bits, int x, int z)
        {
            if (Width == 0) return true;
            if (x < 0 || z < 0 || x >= Width) return false;

            var index = (long)z * Width + x;
            if (index / 8 >= bits.Length) return false;
            return ((bits[(int)(index / 8)] >> (int)(index % 8)) & 1) == 1;
        }
    }
}
