# The rules of Craftax-Classic, read from its source (craftax 1.6.1), as a beliefs.yaml.
# `builds` lists only what a world lacks at first, so not the rock that `place stone` leaves.
collect coal:
  needs: {wood pickaxe: 1}
  near: [coal ore]
  gives: [coal]
collect diamond:
  needs: {iron pickaxe: 1}
  near: [diamond ore]
  gives: [diamond]
collect drink:
  near: [water]
collect iron:
  needs: {stone pickaxe: 1}
  near: [iron ore]
  gives: [iron]
collect sapling:
  near: [grass]
  gives: [sapling]
collect stone:
  needs: {wood pickaxe: 1}
  near: [rock]
  gives: [stone]
collect wood:
  near: [tree]
  gives: [wood]
defeat skeleton:
  near: [skeleton]
defeat zombie:
  near: [zombie]
eat cow:
  near: [cow]
eat plant:
  near: [ripe plant]
make iron pickaxe:
  needs: {coal: 1, iron: 1, stone: 1, wood: 1}
  near: [furnace, table]
  gives: [iron pickaxe]
make iron sword:
  needs: {coal: 1, iron: 1, stone: 1, wood: 1}
  near: [furnace, table]
  gives: [iron sword]
make stone pickaxe:
  needs: {stone: 1, wood: 1}
  near: [table]
  gives: [stone pickaxe]
make stone sword:
  needs: {stone: 1, wood: 1}
  near: [table]
  gives: [stone sword]
make wood pickaxe:
  needs: {wood: 1}
  near: [table]
  gives: [wood pickaxe]
make wood sword:
  needs: {wood: 1}
  near: [table]
  gives: [wood sword]
place furnace:
  needs: {stone: 1}
  builds: [furnace]
place plant:
  needs: {sapling: 1}
  near: [grass]
  builds: [ripe plant]
place stone:
  needs: {stone: 1}
place table:
  needs: {wood: 2}
  builds: [table]
wake up: {}
